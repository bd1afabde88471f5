// Messages for a word that the command line does not understand. Each names the word, unless it
// may be a secret, and says what was likely meant.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cli/verb.hpp"

namespace dripgate::app::cli {

/// For a first word that is none of `choices`.
std::string about_unknown_verb(std::string_view word, std::span<const std::string_view> choices,
                               std::span<const verb> all);

/// For `stray`, one of the `words` that follow the verb.
std::string about_stray_word(const verb& chosen, std::span<const std::string> words,
                             std::string_view stray, std::span<const verb> all);

/// For a value that holds a password where none belongs, which the usual message would repeat.
std::optional<std::string> about_misplaced_secret(const verb& chosen, const arguments& given);

bool is_policy(std::string_view text);

}  // namespace dripgate::app::cli
