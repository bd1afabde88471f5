// Every key of the configuration file: what it is called, what it means, and what it sets. The
// file's reader, the flags, `--help` and the manual all take them from here.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string_view>

#include "config/settings.hpp"

namespace dripgate::app {

/// What TOML must hold. A list is of texts, and a lone text counts as a list of one.
enum class key_form : std::uint8_t { text, list, number, boolean };

template <class Target>
struct config_key {
  std::string_view name;
  key_form form;
  std::string_view value_name;
  std::string_view by_default;  // in words; empty for none
  std::string_view help;

  /// Gets a number or a boolean as text too, and a list an element at a time.
  /// Throws std::invalid_argument.
  void (*set)(Target&, std::string_view);
};

inline constexpr std::string_view required = "required";

/// A tier while it is read.
struct tier_draft {
  tier_settings tier;
  std::set<redis::sha256_digest>* listed;  // by all the tiers of its rule so far
};

std::span<const config_key<settings>> top_keys();
std::span<const config_key<timeout_settings>> timeout_keys();
std::span<const config_key<rule_settings>> rule_keys();
std::span<const config_key<tier_draft>> tier_keys();

/// The top-level key of this name, which must exist.
const config_key<settings>& top_key(std::string_view name);

}  // namespace dripgate::app
