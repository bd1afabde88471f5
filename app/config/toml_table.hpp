// Reads a TOML table key by key. Every fault names the file and the line, and a key that nobody
// asked for is a fault too.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <toml++/toml.h>

#include <dripgate/spelling.hpp>

#include "config/keys.hpp"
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

  /// Sets `target` from each of `keys` that is there.
  template <class Target>
  void read(std::span<const config_key<Target>> keys, Target& target) {
    for (const config_key<Target>& key : keys) {
      if (key.by_default == required) required_.push_back(key.name);
      const auto take = [&](const toml::node& value) {
        while_reading(place_of(value.source()),
                      [&] { key.set(target, text_of(value, key.name, key.form)); });
      };
      const toml::node* const value = find(key.name);
      if (value == nullptr) continue;
      if (key.form == key_form::list && value->is_array()) {
        for (const toml::node& element : *value->as_array()) take(element);
      } else {
        take(*value);
      }
    }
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
  void finish(std::string_view hint = {}) const {
    for (const auto& [key, value] : *table_) {
      if (std::ranges::count(asked_, key.str()) > 0) continue;
      reject("{}: unknown key {:?}; {}{}", place_of(key.source()), key.str(),
             suggestion(key.str(), asked_), hint);
    }
    for (const std::string_view key : required_) {
      if (!table_->contains(key)) reject("{}: this table needs {} = \"...\"", place(), key);
    }
  }

 private:
  const toml::node* find(std::string_view key) {
    asked_.push_back(key);
    return table_->get(key);
  }

  static std::string text_of(const toml::node& value, std::string_view key, key_form form) {
    if (form == key_form::number) {
      if (!value.is_integer()) reject("{} must be a whole number, without quotes", key);
      return std::to_string(value.as_integer()->get());
    }
    if (form == key_form::boolean) {
      if (!value.is_boolean()) reject("{} must be true or false, without quotes", key);
      return value.as_boolean()->get() ? "true" : "false";
    }
    if (!value.is_string()) reject("{} must be text in quotes", key);
    return value.as_string()->get();
  }

  const toml::table* table_;
  std::vector<std::string_view> asked_;
  std::vector<std::string_view> required_;
};

}  // namespace dripgate::app
