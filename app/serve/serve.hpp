// The verbs `serve` and `check`.
#pragma once

#include "config/flags.hpp"

namespace dripgate::app {

/// Runs until SIGINT or SIGTERM.
void serve(const serve_flags& flags);

/// Validates a file, and prints its rules in words.
void check(const std::string& path);

}  // namespace dripgate::app
