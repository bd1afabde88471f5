#include <string>

#include "engine/rule_set.hpp"
#include "target.hpp"

namespace app = dripgate::app;

void fuzz(std::string_view input) {
  static const app::engine_options options;
  static const app::rule_set rules{{.rules = {{.name = "a", .path = "/api"},
                                              {.name = "b", .path = "/api/v1.0/login"},
                                              {.name = "c", .path = "/api.json"},
                                              {.name = "d"}}},
                                   options,
                                   nullptr};
  const auto matches = [](const app::rule& each, const app::plain_path& path) {
    return each.scope().matches("GET", "", path);
  };

  const app::plain_path path{input};
  std::ptrdiff_t indexed = 0;
  rules.for_each_candidate(path,
                           [&](const app::rule& each) { indexed += matches(each, path) ? 1 : 0; });
  require(indexed == std::ranges::count_if(
                         rules.rules(), [&](const app::rule& each) { return matches(each, path); }),
          "the index misses a rule");

  const app::rule& api = rules.rules().front();
  require(matches(api, app::plain_path{"/api/" + std::string{input}}),
          "a path below a rule's escapes it");
  const std::string below_exempt = "/up/" + std::string{input};
  require(!app::is_exempt(below_exempt, "/up") || !matches(api, app::plain_path{below_exempt}),
          "an exempt path reaches a rule's");
}
