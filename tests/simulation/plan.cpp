#include "simulation/plan.hpp"

#include <algorithm>
#include <random>
#include <sstream>

namespace dripgate::testing {
namespace {

/// The standard's distributions differ between libraries, and a seed must mean the same anywhere.
class dice {
 public:
  explicit dice(std::uint64_t seed) : random_{seed} {}

  std::uint64_t below(std::uint64_t end) { return random_() % end; }
  nanoseconds below(nanoseconds end) { return nanoseconds{below(detail::ticks(end))}; }
  bool one_in(std::uint64_t chances) { return below(chances) == 0; }

  template <class Value>
  Value of(std::initializer_list<Value> choices) {
    return *(choices.begin() + below(choices.size()));
  }

 private:
  std::mt19937_64 random_;
};

double calls_a_second(const limit_plan& limit) {
  return static_cast<double>(limit.policy.count()) / static_cast<double>(limit.cost) /
         std::chrono::duration<double>{limit.policy.period()}.count();
}

/// With the room for a round trip that the promise asks for.
any_policy draw_policy(dice& roll, std::uint64_t cost, nanoseconds round_trip) {
  const std::uint64_t rate = roll.of<std::uint64_t>({10, 50, 200, 500}) * cost;
  if (roll.one_in(2)) {
    const std::uint64_t for_a_trip = detail::low_half(
        detail::divide_up(detail::times(rate, detail::ticks(round_trip)), 1'000'000'000));
    return token_bucket{rate, 1s, for_a_trip + (cost * roll.of<std::uint64_t>({1, 2, 20}))};
  }
  auto period = roll.of<nanoseconds>({200ms, 1s});
  if (period < 40 * round_trip) period = round_trip < 25ms ? 1s : 2s;
  const std::uint64_t count = rate * detail::ticks(period) / 1'000'000'000;
  return roll.of<any_policy>(
      {sliding_log{count, period}, fixed_window{count, period}, sliding_window{count, period}});
}

service_plan draw_service(dice& roll, const plan& world) {
  service_plan service{.uses_engine = roll.one_in(2),
                       .wait = roll.of<nanoseconds>({0s, 300ms, 1s, 1s}),
                       .has_cancels = roll.one_in(6)};
  service.fails_early = service.uses_engine || roll.one_in(2);
  service.costs_vary = !service.uses_engine && roll.one_in(2);
  const nanoseconds round_trip = world.distance.round_trip + 2 * world.distance.jitter;
  const bool is_set = roll.one_in(3);
  for (const bool is_keyed : is_set ? std::vector{true, false} : std::vector{roll.one_in(2)}) {
    const std::uint64_t cost = service.costs_vary ? 8 : roll.of<std::uint64_t>({1, 1, 3});
    const bool may_be_local = !service.uses_engine && is_set && is_keyed;
    service.limits.push_back({.policy = draw_policy(roll, cost, round_trip),
                              .is_keyed = is_keyed,
                              .is_shared = world.has_store && !(may_be_local && roll.one_in(2)),
                              .cost = cost});
  }
  if (roll.one_in(2)) {
    service.limits.push_back({.policy = fixed_window{1'000'000'000, 24h},
                              .is_shared = world.has_store,
                              .is_meter = true});
  }
  if (service.uses_engine && roll.one_in(3)) service.dry_limit = draw_policy(roll, 1, round_trip);
  return service;
}

void draw_calls(dice& roll, std::size_t index, plan& world) {
  const service_plan& service = world.services[index];
  const std::size_t keys = service.limits.front().is_keyed ? 1 + roll.below(3) : 1;
  const auto add = [&](nanoseconds at, std::size_t key) {
    call_plan call{at, roll.below(world.processes), index, key, {}, {}};
    for (const limit_plan& each : service.limits) {
      call.costs.push_back(service.costs_vary ? 1 + roll.below(each.cost) : each.cost);
    }
    if (service.has_cancels && key != bystander && roll.one_in(4))
      call.cancelled_after = roll.below(200ms);
    world.calls.push_back(std::move(call));
  };
  double capacity = 700;
  for (const limit_plan& each : service.limits) {
    if (each.is_meter) continue;
    capacity =
        std::min(capacity, calls_a_second(each) * static_cast<double>(each.is_keyed ? keys : 1));
  }
  const double load = roll.of({0.4, 0.9, 2.0, 4.0}) * (service.costs_vary ? 1.8 : 1);
  const auto steady = static_cast<std::size_t>(capacity * load * (busy_time / 1s));
  for (std::size_t i = 0; i < steady; ++i) add(roll.below(busy_time), roll.below(keys));
  const nanoseconds spike_at = roll.below(busy_time);
  for (auto left = roll.of<std::size_t>({0, 30, 300}); left > 0; --left) add(spike_at, 0);
  const auto is_own = [](const limit_plan& each) { return each.is_keyed || each.is_meter; };
  if (!std::ranges::all_of(service.limits, is_own)) return;
  for (nanoseconds at = roll.below(500ms); at < busy_time; at += 700ms) add(at, bystander);
}

/// With dice of their own, so that a seed's other draws stay as they are.
void draw_features(dice& roll, std::size_t index, plan& world) {
  service_plan& service = world.services[index];
  limit_plan& first = service.limits.front();
  const nanoseconds round_trip = world.distance.round_trip + 2 * world.distance.jitter;
  if (first.is_keyed && roll.one_in(3))
    first.of_odd_keys = draw_policy(roll, first.cost, round_trip);
  if (service.uses_engine) return;
  service.is_fair = roll.one_in(3);
  service.has_priorities = roll.one_in(4);
  if (roll.one_in(5)) {
    const nanoseconds from = roll.below(2s);
    service.hold = {from, from + roll.below(1s)};
  }
  const bool has_places = roll.one_in(4);
  if (has_places) {
    service.call_length = std::max(roll.of<nanoseconds>({40ms, 200ms}), 40 * round_trip);
    service.limits.insert(service.limits.begin() + 1,
                          {.policy = in_flight{roll.of<std::uint64_t>({2, 8, 40})},
                           .is_keyed = first.is_keyed && roll.one_in(2),
                           .is_shared = world.has_store && !roll.one_in(4)});
  }
  for (call_plan& each : world.calls) {
    if (each.service != index) continue;
    if (has_places) each.costs.insert(each.costs.begin() + 1, 1);
    if (service.has_priorities) each.priority = roll.of({-1, 0, 0, 1});
  }
}

void draw_troubles(dice& roll, plan& world) {
  using enum virtual_link::health;
  if (world.has_store && roll.one_in(4)) {
    const nanoseconds from = 200ms + roll.below(2s);
    world.outage = {from, from + roll.below(800ms), 1 + roll.below(world.processes),
                    roll.of({cut, loses_replies})};
  }
  if (roll.one_in(8)) world.flood = {200ms + roll.below(2s), 30'000, roll.one_in(2)};
  for (auto left = roll.of<std::size_t>({0, 0, 1, 3}); left > 0; --left) {
    world.reloads.push_back({roll.below(busy_time), roll.one_in(2)});
  }
}

void print(std::ostream& text, const service_plan& service) {
  text << (service.uses_engine ? ", an engine" : ", a throttle") << ", waits " << service.wait / 1ms
       << " ms" << (service.fails_early ? ", fails early" : "")
       << (service.costs_vary ? ", costs vary" : "") << (service.has_cancels ? ", cancels" : "")
       << (service.is_fair ? ", fair" : "") << (service.has_priorities ? ", priorities" : "");
  if (service.call_length > 0s) text << ", calls of " << service.call_length / 1ms << " ms";
  if (service.hold) {
    text << ", a hold from " << service.hold->first / 1ms << " to " << service.hold->second / 1ms
         << " ms";
  }
  for (const limit_plan& each : service.limits) {
    text << "\n    " << each.policy << ", cost " << each.cost << (each.is_keyed ? ", keyed" : "")
         << (each.is_shared ? ", shared" : "");
    if (each.of_odd_keys) text << ", odd keys " << *each.of_odd_keys;
  }
}

}  // namespace

plan plan::draw(std::uint64_t seed) {
  using enum redis::on_error;
  dice roll{seed};
  plan world{.seed = seed, .has_store = !roll.one_in(5)};
  if (world.has_store) {
    world.processes = roll.of<std::size_t>({1, 1, 2, 3});
    world.distance.round_trip = roll.of<nanoseconds>({100us, 2ms, 5ms, 20ms, 40ms});
    world.distance.jitter = world.distance.round_trip / roll.of({10, 100});
    world.when_failing = roll.of({deny, allow, local});
  }
  for (std::size_t index = 0, services = 1 + roll.below(3); index < services; ++index) {
    world.services.push_back(draw_service(roll, world));
    draw_calls(roll, index, world);
  }
  std::ranges::sort(world.calls, {}, [](const call_plan& each) {
    return std::tie(each.at, each.process, each.costs);
  });
  draw_troubles(roll, world);
  dice more{~seed};
  for (std::size_t index = 0; index < world.services.size(); ++index)
    draw_features(more, index, world);
  if (world.has_store && more.one_in(2)) world.lease = more.of<nanoseconds>({50ms, 50ms, 200ms});
  return world;
}

std::string plan::in_words() const {
  std::ostringstream text;
  text << processes << " processes, " << calls.size() << " calls";
  if (has_store) {
    text << ", Redis " << distance.round_trip / 1us << " us away, failure mode "
         << std::array{"deny", "allow", "local"}.at(static_cast<std::size_t>(when_failing));
  }
  if (lease > 0s) text << ", leases of " << lease / 1ms << " ms";
  if (outage)
    text << ", an outage from " << outage->from / 1ms << " to " << outage->until / 1ms << " ms";
  if (flood)
    text << (flood->is_dry ? ", a dry flood at " : ", a flood at ") << flood->at / 1ms << " ms";
  for (const reload_plan& each : reloads) text << ", a reload at " << each.at / 1ms << " ms";
  for (std::size_t index = 0; const service_plan& service : services) {
    text << "\n  service " << index++;
    print(text, service);
  }
  return text.str();
}

}  // namespace dripgate::testing
