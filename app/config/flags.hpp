// What the command line of `serve` said, kept so that a reload can lay it over the file again.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace dripgate::app {

struct serve_flags {
  std::optional<std::string> config_file;
  std::optional<std::string> limit;
  std::optional<std::string> by;
  std::size_t threads = 0;
  std::vector<std::string> trusted_proxies;

  /// Flags that stand for a top-level key of the file, by the key's name.
  std::map<std::string, std::string> overrides;
};

/// The file's settings with the flags laid over them, checked as a whole.
/// Throws std::invalid_argument.
settings load_settings(const serve_flags& flags);

}  // namespace dripgate::app
