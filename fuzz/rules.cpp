#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "config/flags.hpp"
#include "config/in_words.hpp"
#include "target.hpp"

void fuzz(std::string_view input) {
  static const int file = memfd_create("rules", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) >= 0,
          "cannot write the file");
  const auto config =
      dripgate::app::load_settings({.config_file = "/proc/self/fd/" + std::to_string(file)});
  require(!config.rules.empty(), "settings without a rule");
  for (const auto& rule : config.rules) {
    require(rule.cost <= rule.limit.largest_cost() || rule.limit.count() == 0,
            "a cost can never fit");
    require(!rule_in_words(rule, config).empty(), "a rule has no words");
  }
}
