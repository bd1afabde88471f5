// Settings in words, for the start-up lines and for `dripgate check`.
#pragma once

#include <string>

#include "config/settings.hpp"

namespace dripgate::app {

std::string limit_in_words(const any_policy& limit);

/// One line, and one more for each tier. It never shows a key.
std::string rule_in_words(const rule_settings& rule, const settings& config);

/// What is done with an admitted request.
/// Empty, or the end of a sentence.
std::string lease_in_words(const store_settings& store);

std::string service_in_words(const settings& config);

}  // namespace dripgate::app
