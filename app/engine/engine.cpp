#include "engine/engine.hpp"

namespace dripgate::app {
namespace {

constexpr std::size_t most_dry_waiters = 100'000;

}  // namespace

engine::engine(rule_set_settings settings, engine_options options)
    : options_{std::move(options)},
      rules_{std::make_shared<rule_set>(std::move(settings), options_, nullptr)},
      waits_{std::vector<limit_source>{}, {.fail_early = true}, options_.clock},
      dry_waits_{std::vector<limit_source>{},
                 {.max_waiters = most_dry_waiters, .fail_early = true},
                 options_.clock} {}

void engine::reload(rule_set_settings next) {
  const std::shared_ptr previous = rules_.get();
  const auto fresh = std::make_shared<rule_set>(std::move(next), options_, previous.get());
  for (const auto& step : fresh->prepare_handover(*previous)) step();
  rules_.replace(fresh);
}

void engine::end_waits() {
  waits_.close();
  dry_waits_.close();
}

}  // namespace dripgate::app
