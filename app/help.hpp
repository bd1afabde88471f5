// The program's verbs, and the pages that explain them.
#pragma once

#include <span>

#include "cli/page.hpp"
#include "cli/verb.hpp"

namespace dripgate::app {

std::span<const cli::verb> verbs();

cli::page overview_page();
cli::page verb_page(const cli::verb& about);
cli::page config_page();

/// Signals, the environment, files and the exit status.
cli::page surroundings_page();

}  // namespace dripgate::app
