// The little text handling that header values need.
#pragma once

#include <algorithm>
#include <string_view>

#include <dripgate/detail/cpp20.hpp>

namespace dripgate::http {

// For the library's own parts:

constexpr std::string_view trimmed(std::string_view text, std::string_view padding = " \t") {
  const std::size_t first = text.find_first_not_of(padding);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(padding) - first + 1);
}

constexpr char lower_case(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

constexpr bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, lower_case, lower_case);
}

}  // namespace dripgate::http
