// bench_plans: policies for each key, a full table, places in flight, and the order of a queue.
#include <atomic>
#include <memory>

#include <dripgate/throttle.hpp>

#include "keys.hpp"

using namespace std::chrono_literals;

namespace {

constexpr std::size_t keys = 1'000'000;

/// As in a server, a call has its tenant's policy at hand.
void measure_policies(const std::string& name, std::size_t distinct) {
  const auto policy_for = [distinct](std::uint64_t key) {
    const std::uint64_t plan =
        dripgate::detail::high_half(dripgate::detail::times(key * 0x9E3779B97F4A7C15, distinct));
    constexpr std::uint64_t hour = dripgate::detail::ticks(1h);
    return dripgate::token_bucket{dripgate::detail::unchecked{}, 1 + plan, hour * 10'000, 100};
  };
  const auto every = bench::in_order<std::uint64_t>(keys);
  const auto some = bench::uniform<std::uint64_t>(keys);
  const double before = bench::resident_bytes();
  dripgate::keyed_limiter limit{policy_for(0)};
  const auto run = [&](const bench::key_list<std::uint64_t>& list) {
    return bench::time_each(list.all().size(), [&](std::size_t i) {
      return distinct == 0 ? limit.try_acquire(list[i])
                           : limit.try_acquire(list[i], policy_for(list[i]));
    });
  };
  bench::report(name + " insert", run(every));
  bench::report(name + " bytes", (bench::resident_bytes() - before) / keys);
  bench::report(name, run(some));
}

void measure_flood(const std::string& policy) {
  dripgate::keyed_limiter limit{dripgate::parse_policy(policy)};
  const auto run = [&](const bench::key_list<std::uint64_t>& list) {
    return bench::time_each(list.all().size(),
                            [&](std::size_t i) { return limit.try_acquire(list[i]); });
  };
  run(bench::in_order<std::uint64_t>(keys));
  bench::report(policy + " ordinary", run(bench::uniform<std::uint64_t>(keys)));
  bench::report(policy + " flood", run(bench::in_order<std::uint64_t>(8 * keys, keys)));
}

void measure_places() {
  constexpr std::size_t calls = 20'000'000;
  std::atomic<std::uint64_t> bare = 0;
  bench::report("atomic", bench::time_each(calls, [&](std::size_t) { return ++bare + --bare; }));
  dripgate::limiter one{dripgate::in_flight{8}};
  bench::report("place", bench::time_each(calls, [&](std::size_t) {
                  return static_cast<bool>(one.try_reserve());
                }));
  dripgate::keyed_limiter many{dripgate::in_flight{8}};
  bench::report("keyed place", bench::time_each(calls / 10, [&](std::size_t i) {
                  return static_cast<bool>(many.try_reserve(i % 1000));
                }));
}

/// On a manual clock, so that only the queue's own work counts.
void measure_order(const std::string& name, bool is_fair, int priorities) {
  constexpr std::size_t waiters = 1'000'000;
  dripgate::manual_clock clock;
  boost::asio::io_context io{1};
  dripgate::keyed_limiter tenants{dripgate::token_bucket{1000, 1s, 1000}, clock};
  dripgate::throttle pace{
      tenants, dripgate::token_bucket{1, 1us}, {.executor = io.get_executor(), .fair = is_fair}};
  std::size_t released = 0;
  std::mt19937_64 random{1};
  const double before = bench::resident_bytes();
  bench::report(
      name + " join", bench::time_each(waiters, [&](std::size_t) {
        const dripgate::demand wanted{dripgate::key{random() % 100'000}};
        const auto priority = static_cast<int>(random() % static_cast<std::uint64_t>(priorities));
        pace.async_acquire(wanted.with_priority(priority), [&](auto /*error*/) { ++released; });
        return true;
      }));
  bench::report(name + " bytes", (bench::resident_bytes() - before) / waiters);
  bench::report(name, bench::time_each(waiters / 1000, [&](std::size_t) {
                        clock.advance(1ms);
                        return io.poll();
                      }) / 1000);
  if (released != waiters) throw std::logic_error{"some were not released"};
}

}  // namespace

int main(int argc, char** argv) {
  const std::string part = argc > 1 ? argv[1] : "";
  if (part == "own") measure_policies("decision", 0);
  if (part == "brought") measure_policies("decision", 10'000);
  if (part == "flood") measure_flood(argv[2]);
  if (part == "places") measure_places();
  if (part == "first-come") measure_order("release", false, 1);
  if (part == "fair") measure_order("release", true, 1);
  if (part == "priorities") measure_order("release", false, 10);
}
