#include <dripgate/spelling.hpp>

#include <algorithm>
#include <vector>

namespace dripgate {
namespace {

constexpr std::size_t longest_word = 64;

/// Without dashes and other signs, which are what people most often get wrong.
std::string letters_of(std::string_view word) {
  std::string letters;
  for (const char c : word.substr(0, longest_word)) {
    const bool is_capital = c >= 'A' && c <= 'Z';
    if (is_capital || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      letters += is_capital ? static_cast<char>(c - 'A' + 'a') : c;
    }
  }
  return letters;
}

/// Swapping two neighbours counts as one edit.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector table(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      std::size_t& edits = table[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      edits = std::min({table[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1),
                        table[i - 1][j] + 1, table[i][j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        edits = std::min(edits, table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

}  // namespace

std::optional<std::string_view> nearest(std::string_view typed,
                                        std::span<const std::string_view> choices) {
  const std::string word = letters_of(typed);
  const auto distance = [&](std::string_view choice) {
    const std::string meant = letters_of(choice);
    const std::size_t edits = edit_distance(word, meant);
    const bool is_its_start = word.size() >= 3 && meant.starts_with(word);
    const bool goes_on = meant.size() >= 5 && word.starts_with(meant);
    if (is_its_start) return std::min<std::size_t>(edits, 1);
    return goes_on ? std::min<std::size_t>(edits, 2) : edits;
  };
  const auto best = std::ranges::min_element(choices, {}, distance);
  // Two edits or more, but they must leave half of the word.
  const std::size_t most_edits =
      std::min(std::max<std::size_t>(2, word.size() / 3), word.size() / 2);
  if (best == choices.end() || distance(*best) > most_edits) return std::nullopt;
  return *best;
}

std::string suggestion(std::string_view typed, std::span<const std::string_view> choices) {
  if (const auto meant = nearest(typed, choices))
    return "did you mean " + std::string{*meant} + '?';
  std::string all = "the choices are ";
  for (const std::string_view each : choices) all.append(each).append(", ");
  return all.substr(0, all.size() - 2);
}

}  // namespace dripgate
