#include <fmt/format.h>

#include <dripgate/redis/store.hpp>

#include "config/in_words.hpp"
#include "serve/serve.hpp"
#include "serve/site.hpp"

namespace dripgate::app {

void check(const std::string& path) {
  const site checked{load_settings({.config_file = path}), 0};
  const settings& config = checked.config();
  fmt::print("listens on {}, {}\n", config.fixed.listen, service_in_words(config));
  if (const std::string& url = config.fixed.store.url; !url.empty()) {
    fmt::print("shares its limits through {}{}\n", redis::store::location_of(url),
               lease_in_words(config.fixed.store));
  }
  for (const std::string& exempt : config.exempt_paths) fmt::print("never limits {}\n", exempt);
  for (const rule_settings& rule : config.rules)
    fmt::print("rule {:?}: {}\n", rule.name, rule_in_words(rule, config));
}

}  // namespace dripgate::app
