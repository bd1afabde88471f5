// Single settings from text, the same from a flag as from a file. Each throws
// std::invalid_argument with the fix.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "config/settings.hpp"

namespace dripgate::app {

std::string read_choice(std::string_view text, std::initializer_list<std::string_view> choices);
std::string read_endpoint(std::string_view text);
upstream_settings read_upstream(std::string_view text);
std::uint64_t read_number(std::string_view text, std::uint64_t least, std::uint64_t most);
key_source read_key_source(std::string_view text);
any_policy read_request_limit(std::string_view text);
std::string read_name(std::string_view text);
std::string read_path(std::string_view text);
std::string read_method(std::string_view text);
std::string read_host(std::string_view text);
redis::sha256_digest read_sha256(std::string_view text);
nanoseconds read_timeout(std::string_view text);
nanoseconds read_lease(std::string_view text);

}  // namespace dripgate::app
