#include "cli/hints.hpp"

#include <algorithm>
#include <regex>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <dripgate/policy/parse_policy.hpp>
#include <dripgate/spelling.hpp>

namespace dripgate::app::cli {
namespace {

using word_list = std::span<const std::string>;

bool is_flag(std::string_view word) { return word.size() > 1 && word.starts_with('-'); }
std::string_view name_in(std::string_view word) { return word.substr(0, word.find('=')); }

template <class Read>
bool can_read(std::string_view text, Read read) try {
  read(text);
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

/// In quotes, and cut where a password could begin.
std::string shown(std::string_view word) {
  const std::size_t scheme = word.find("://");
  std::size_t kept = word.find_first_of("=?");
  if (word.find('@') != std::string_view::npos) {
    kept = std::min(kept, scheme == std::string_view::npos ? 0 : scheme + 3);
  }
  const std::string start{word.substr(0, kept)};
  return fmt::format("{:?}", start.size() < word.size() ? start + "..." : start);
}

const flag* find_flag(const verb& owner, std::string_view name) {
  const auto found = std::ranges::find(owner.flags, name, &flag::name);
  return found == owner.flags.end() ? nullptr : &*found;
}

const verb* owner_of(std::string_view name, std::span<const verb> all) {
  const auto found =
      std::ranges::find_if(all, [&](const verb& each) { return find_flag(each, name) != nullptr; });
  return found == all.end() ? nullptr : &*found;
}

std::vector<std::string_view> flag_names(const verb& owner) {
  std::vector<std::string_view> names;
  for (const flag& each : owner.flags) {
    if (!each.is_positional()) names.emplace_back(each.name);
  }
  names.emplace_back("--help");
  return names;
}

std::string about_unknown_flag(const verb& chosen, std::string_view word,
                               std::span<const verb> all) {
  std::string_view name = name_in(word);
  const std::vector names = flag_names(chosen);
  // A short flag may have its value attached.
  if (!name.starts_with("--") && !nearest(name, names)) name = name.substr(0, 2);
  for (const flag& each : chosen.flags) {
    if (std::ranges::count(each.mistaken_for, name) > 0) {
      return fmt::format("{} has no flag {}; did you mean {} {}?", chosen.name, shown(name),
                         each.name, each.value_name);
    }
  }
  if (const verb* const owner = owner_of(name, all)) {
    return fmt::format("{} is a flag of {}, not of {}, which is used as in: {}", name, owner->name,
                       chosen.name, chosen.examples.front());
  }
  return fmt::format("{} has no flag {}; {}", chosen.name, shown(name), suggestion(name, names));
}

/// The fix, if `stray` and the words around it make one value.
std::optional<std::string> about_split_value(word_list words, word_list::iterator stray) {
  const auto end = std::find_if(stray, words.end(), is_flag);
  std::string joined = fmt::format("{}", fmt::join(stray, end, " "));
  if (stray != words.begin() && !is_policy(joined)) {
    const std::string& before = *std::prev(stray);
    joined.insert(0, before.substr(before.find('=') + 1) + ' ');  // all of it, without an `=`
  }
  if (joined == *stray) return std::nullopt;
  if (is_policy(joined)) return fmt::format("quote a policy that has spaces: {:?}", joined);
  if (!can_read(joined, parse_duration)) return std::nullopt;
  return fmt::format("quote a time that has spaces: {:?}", joined);
}

/// The flag whose value `stray` may be the rest of, if that value may hold a secret.
const flag* secret_before(const verb& chosen, word_list words, word_list::iterator stray) {
  const auto last = std::find_if(std::reverse_iterator{stray}, words.rend(), is_flag);
  const flag* const before = last == words.rend() ? nullptr : find_flag(chosen, name_in(*last));
  return before != nullptr && before->may_hold_a_secret ? before : nullptr;
}

std::string likely_meaning(const verb& chosen, std::string_view word) {
  for (const flag& each : chosen.flags) {
    if (each.suits != nullptr && each.suits(word)) {
      return fmt::format("did you mean {} {}?", each.name, shown(word));
    }
  }
  if (const auto meant = nearest(name_in(word), flag_names(chosen))) {
    return fmt::format("did you mean {}?", *meant);
  }
  return chosen.hint.empty() ? fmt::format("see dripgate {} --help", chosen.name)
                             : fmt::format(fmt::runtime(chosen.hint), shown(word));
}

}  // namespace

bool is_policy(std::string_view text) { return can_read(text, parse_policy); }

std::optional<std::string> about_misplaced_secret(const verb& chosen, const arguments& given) {
  static const std::regex secret{R"(://[^/]*:[^/]*@|(password|secret)\w*=)", std::regex::icase};
  constexpr std::size_t longest_searched = 1000;  // std::regex recurses on each character
  for (const flag& each : chosen.flags) {
    for (const std::string& value : given.all(each.name)) {
      if (!each.may_hold_a_secret && std::regex_search(value.substr(0, longest_searched), secret)) {
        return fmt::format("{} does not take {}, which seems to hold a password; {}", each.name,
                           shown(value), likely_meaning(chosen, value));
      }
    }
  }
  return std::nullopt;
}

std::string about_unknown_verb(std::string_view word, std::span<const std::string_view> choices,
                               std::span<const verb> all) {
  if (const verb* const owner = is_flag(word) ? owner_of(name_in(word), all) : nullptr) {
    return fmt::format("{0} needs a verb before it, as in: dripgate {1} {0}", name_in(word),
                       owner->name);
  }
  return fmt::format("there is no verb {}; {}", shown(word), suggestion(word, choices));
}

std::string about_stray_word(const verb& chosen, word_list words, std::string_view stray,
                             std::span<const verb> all) {
  if (is_flag(stray)) return about_unknown_flag(chosen, stray, all);
  // The last, since an equal word before it was understood.
  const auto last = std::ranges::find(words.rbegin(), words.rend(), stray);
  const auto place = last == words.rend() ? words.begin() : std::prev(last.base());
  const std::optional split = about_split_value(words, place);
  const flag* const before = secret_before(chosen, words, place);
  if (before != nullptr && !split && !is_policy(stray)) {
    return fmt::format(
        "the word after the value of {} is not expected (and not shown, in case it is part of a "
        "password); quote a value that has spaces, or put a flag before the word",
        before->name);
  }
  return fmt::format("{} is not expected; {}", shown(stray),
                     split.value_or(likely_meaning(chosen, stray)));
}

}  // namespace dripgate::app::cli
