// What the command line of `serve` said, kept so that a reload can lay it over the file again.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/verb.hpp"
#include "config/settings.hpp"

namespace dripgate::app {

struct serve_flags {
  std::optional<std::string> config_file;
  std::optional<std::string> limit;
  std::optional<std::string> by;
  std::vector<std::string> trusted_proxies;

  /// Flags that stand for a top-level key of the file, by the key's name.
  std::map<std::string, std::string> overrides;
};

/// `help`, followed by what holds if nothing is set.
std::string with_default(std::string_view help, std::string_view by_default);

/// The flag that stands for this top-level key: `--store-prefix` for `store_prefix`.
cli::flag flag_for(std::string_view key);

/// Those of the flags that stand for a top-level key, by the key's name.
std::map<std::string, std::string> overrides_in(const cli::arguments& given);

/// The file's settings with the flags laid over them, checked as a whole.
/// Throws std::invalid_argument.
settings load_settings(const serve_flags& flags);

}  // namespace dripgate::app
