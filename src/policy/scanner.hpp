// Splits a policy's text into numbers, words and signs.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include <dripgate/detail/wide.hpp>

namespace dripgate::detail {

/// A decimal number, exactly.
struct decimal {
  wide numerator = 1;
  std::uint64_t denominator = 1;
  std::string text;  // as typed, for messages

  /// Multiplies, and brings the fraction to its lowest terms.
  void scale(std::uint64_t factor);
};

/// Every method skips spaces first. Faults are thrown as std::invalid_argument.
class scanner {
 public:
  explicit scanner(std::string_view text) : rest_{text} {}

  std::string_view rest();
  std::optional<decimal> number();

  /// The next run of letters as typed, which stays unread.
  std::string_view peek_word();

  /// Reads the next word or sign if, in lower case, it is one of `choices`.
  bool accept(std::initializer_list<std::string_view> choices);

 private:
  std::string_view rest_;
};

std::string lower_case(std::string_view text);

}  // namespace dripgate::detail
