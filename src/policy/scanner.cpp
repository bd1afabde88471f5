#include "scanner.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <stdexcept>

namespace dripgate::detail {
namespace {

// So that a number times any unit fits 128 bits, and its denominator 64.
constexpr std::size_t most_digits = 19;

// With the byte-order mark and the no-break spaces that come with pasted text.
constexpr std::array<std::string_view, 7> spaces{" ",      "\t",     "\r",    "\n",
                                                 "\uFEFF", "\u00A0", "\u202F"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_upper(c) || (c >= 'a' && c <= 'z'); }

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string_view{&c, 1};
  return result;
}

/// A comma, and a point before three digits, each mark thousands in half the world.
void reject_ambiguous_separators(const std::string& text) {
  const std::size_t mark = text.find_first_of(".,");
  if (mark == std::string::npos) return;
  const bool repeated = text.find_first_of(".,", mark + 1) != std::string::npos;
  const bool like_thousands = text.size() - mark == 4 && mark >= 1 && mark <= 3 && text[0] != '0';
  if (text[mark] == '.' && !repeated && !like_thousands) return;

  const std::string whole = replaced(replaced(text, ',', ""), '.', "");
  const std::string fraction = replaced(text, ',', ".") + (like_thousands ? "0" : "");
  throw std::invalid_argument{text + " is ambiguous: write " +
                              (repeated ? "it without separators, and with a point for a fraction"
                                        : whole + ", or " + fraction + " for a fraction")};
}

}  // namespace

void decimal::scale(std::uint64_t factor) {
  numerator *= factor;
  const std::uint64_t common = std::gcd(low_half(numerator % denominator), denominator);
  numerator /= common;
  denominator /= common;
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) c = is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view scanner::rest() {
  while (true) {
    const auto* const space = std::ranges::find_if(
        spaces, [&](std::string_view each) { return rest_.starts_with(each); });
    if (space == spaces.end()) return rest_;
    rest_.remove_prefix(space->size());
  }
}

std::optional<decimal> scanner::number() {
  const std::string_view text = rest();
  const auto digit_at = [&](std::size_t i) { return i < text.size() && is_digit(text[i]); };
  if (!digit_at(0) && !(text.starts_with('.') && digit_at(1))) return std::nullopt;

  std::size_t length = 1;
  while (digit_at(length) || (digit_at(length + 1) && std::string_view{"._,"}.find(text[length]) !=
                                                          std::string_view::npos)) {
    ++length;
  }
  decimal value{.numerator = 0, .text = std::string{text.substr(0, length)}};
  if (static_cast<std::size_t>(std::ranges::count_if(value.text, is_digit)) > most_digits) {
    throw std::invalid_argument{"a number may have at most 19 digits"};
  }
  reject_ambiguous_separators(value.text);
  rest_.remove_prefix(length);

  bool in_fraction = false;
  for (const char c : value.text) {
    in_fraction = in_fraction || c == '.';
    if (!is_digit(c)) continue;
    value.numerator = (value.numerator * 10) + static_cast<unsigned>(c - '0');
    if (in_fraction) value.denominator *= 10;
  }
  value.scale(1);
  return value;
}

std::string_view scanner::peek_word() {
  const std::string_view text = rest();
  return {text.begin(), std::ranges::find_if_not(text, is_letter)};
}

bool scanner::accept(std::initializer_list<std::string_view> choices) {
  const std::string word = lower_case(peek_word());
  const auto* const match = std::ranges::find_if(choices, [&](std::string_view choice) {
    return word.empty() ? rest_.starts_with(choice) : word == choice;
  });
  if (match != choices.end()) rest_.remove_prefix(match->size());
  return match != choices.end();
}

}  // namespace dripgate::detail
