// The verbs `serve` and `check`.
#pragma once

#include "cli/verb.hpp"
#include "config/flags.hpp"

namespace dripgate::app {

cli::verb serve_verb();
cli::verb check_verb();

/// Runs until SIGINT or SIGTERM.
void serve(const serve_flags& flags);

/// Validates a file, and prints its rules in words.
void check(const std::string& path);

}  // namespace dripgate::app
