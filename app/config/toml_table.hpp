// Reads a TOML table key by key. Every fault names the file and the line, and a key that nobody
// asked for is a fault too.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <toml++/toml.h>

#include "config/values.hpp"
#include "usage_error.hpp"

namespace dripgate::app {

inline std::string place_of(const toml::source_region& source) {
  return fmt::format("{}:{}", source.path ? *source.path : "", std::max(source.begin.line, 1U));
}

class toml_table {
 public:
  explicit toml_table(const toml::table& table) : table_{&table} {}

  std::string place() const { return place_of(table_->source()); }
  std::string place(std::string_view key) const {
    return table_->contains(key) ? place_of(table_->get(key)->source()) : place();
  }

  /// Calls `take(text)` if the key is there.
  template <class Take>
  void text(std::string_view key, const Take& take) {
    if (const toml::node* const value = find(key)) take_text(key, *value, take);
  }

  /// Calls `take(text)` for each element of a list, or for a lone text.
  template <class Take>
  void texts(std::string_view key, const Take& take) {
    const toml::node* const value = find(key);
    if (value == nullptr) return;
    if (!value->is_array()) return take_text(key, *value, take);
    for (const toml::node& element : *value->as_array()) take_text(key, element, take);
  }

  template <class Integer>
  void number(std::string_view key, Integer& into, std::int64_t least, std::int64_t most) {
    const toml::node* const value = find(key);
    if (value == nullptr) return;
    const std::int64_t given = value->value_exact<std::int64_t>().value_or(least - 1);
    if (given < least || given > most) {
      reject("{}: {} must be a whole number from {} to {}, without quotes", place(key), key, least,
             most);
    }
    into = static_cast<Integer>(given);
  }

  template <class Flag>
  void flag(std::string_view key, Flag& into) {
    const toml::node* const value = find(key);
    if (value == nullptr) return;
    if (!value->is_boolean())
      reject("{}: {} must be true or false, without quotes", place(key), key);
    into = value->as_boolean()->get();
  }

  /// Calls `take(toml_table&)` for the table under `key`.
  template <class Take>
  void table(std::string_view key, const Take& take) {
    const toml::node* const value = find(key);
    if (value == nullptr) return;
    if (!value->is_table()) reject("{}: {} must be a table: write [{}]", place(key), key, key);
    toml_table inner{*value->as_table()};
    take(inner);
  }

  /// Calls `take(toml_table&)` for each of the tables that are headed `[[header]]`.
  template <class Take>
  void tables(std::string_view key, std::string_view header, const Take& take) {
    const toml::node* const value = find(key);
    if (value == nullptr) return;
    if (!value->is_array_of_tables())
      reject("{}: each {} must start with [[{}]]", place(key), key, header);
    for (const toml::node& element : *value->as_array()) {
      toml_table inner{*element.as_table()};
      take(inner);
    }
  }

  /// Call it last. `hint` is added to the message for an unknown key.
  void finish(std::initializer_list<std::string_view> required = {},
              std::string_view hint = {}) const {
    for (const auto& [key, value] : *table_) {
      if (std::ranges::count(asked_, key.str()) > 0) continue;
      reject("{}: unknown key {:?}; {}{}", place_of(key.source()), key.str(),
             suggestion(key.str(), asked_), hint);
    }
    for (const std::string_view key : required) {
      if (!table_->contains(key)) reject("{}: this table needs {} = \"...\"", place(), key);
    }
  }

 private:
  const toml::node* find(std::string_view key) {
    asked_.push_back(key);
    return table_->get(key);
  }

  template <class Take>
  static void take_text(std::string_view key, const toml::node& value, const Take& take) {
    blaming(place_of(value.source()), [&] {
      if (!value.is_string()) reject("{} must be text in quotes", key);
      take(std::string_view{value.as_string()->get()});
    });
  }

  const toml::table* table_;
  std::vector<std::string_view> asked_;
};

}  // namespace dripgate::app
