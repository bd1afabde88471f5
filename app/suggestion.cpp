#include "suggestion.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <dripgate/http/text.hpp>

namespace dripgate::app {
namespace {

constexpr std::size_t longest_word = 64;

/// Without dashes and other signs, which are what people most often get wrong.
std::string letters_of(std::string_view word) {
  std::string letters;
  for (const char c : word.substr(0, longest_word)) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) letters += http::lower_case(c);
  }
  return letters;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i <= to.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> nearest(std::string_view typed,
                                        std::span<const std::string_view> choices) {
  const std::string word = letters_of(typed);
  const auto distance = [&](std::string_view choice) {
    const std::string meant = letters_of(choice);
    const std::size_t edits = edit_distance(word, meant);
    const bool is_its_start = word.size() >= 3 && meant.starts_with(word);
    return is_its_start ? std::min<std::size_t>(edits, 1) : edits;
  };
  const auto best = std::ranges::min_element(choices, {}, distance);
  // Two edits allow for swapped letters, but must leave something of the word.
  const std::size_t most_edits =
      std::min(std::max<std::size_t>(2, word.size() / 3), word.size() / 2);
  if (best == choices.end() || distance(*best) > most_edits) return std::nullopt;
  return *best;
}

std::string suggestion(std::string_view typed, std::span<const std::string_view> choices) {
  if (const auto meant = nearest(typed, choices)) return fmt::format("did you mean {}?", *meant);
  return fmt::format("the choices are {}", fmt::join(choices, ", "));
}

}  // namespace dripgate::app
