// The TOML file of settings and rules. keys.cpp lists its keys.
#pragma once

#include <string>

#include "config/settings.hpp"

namespace dripgate::app {

/// Throws std::invalid_argument, with the file, the line and a suggestion.
settings read_config_file(const std::string& path);

}  // namespace dripgate::app
