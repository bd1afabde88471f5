// From the words after a verb to its arguments.
#pragma once

#include <span>
#include <string>

#include "cli/verb.hpp"

namespace dripgate::app::cli {

/// `all` is for the hints. Throws std::invalid_argument.
arguments parse(const verb& chosen, std::span<const std::string> words, std::span<const verb> all);

}  // namespace dripgate::app::cli
