// Single settings from text, the same from a flag as from a file. Each throws
// std::invalid_argument with the fix.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/settings.hpp"

namespace dripgate::app {

/// Sets the top-level setting that a flag and a file's key both call `name`. False if there is
/// none.
bool set_from_text(settings& config, std::string_view name, std::string_view text);
std::vector<std::string_view> text_setting_names();

key_source read_key_source(std::string_view text);
any_policy read_request_limit(std::string_view text);
std::string read_name(std::string_view text);
std::string read_path(std::string_view text);
std::string read_method(std::string_view text);
std::string read_host(std::string_view text);
redis::sha256_digest read_sha256(std::string_view text);
nanoseconds read_timeout(std::string_view text);

/// The hint for a mistyped word: the nearest of `choices`, or else all of them.
std::string suggestion(std::string_view typed, std::span<const std::string_view> choices);

}  // namespace dripgate::app
