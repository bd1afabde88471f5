// One limiter on the real clock, and the floor: a bare counter read and compare-and-swap.
#include <dripgate/dripgate.hpp>

#include "measure.hpp"

using namespace std::chrono_literals;

namespace {

constexpr std::size_t calls = 20'000'000;

template <class Policy>
void measure(const std::string& name, const Policy& roomy, const Policy& tight) {
  dripgate::limiter open{roomy};
  dripgate::limiter drained{tight};
  const auto admit = [&](std::size_t) { return open.try_acquire(); };
  bench::report(name + " admit", bench::time_each(calls, admit));
  bench::report(name + " refuse",
                bench::time_each(calls, [&](std::size_t) { return drained.try_acquire(); }));
  bench::report(name + " two threads", bench::time_each_on_two_threads(calls, admit));
}

void measure_floor(const std::string& name, std::uint64_t room) {
  dripgate::detail::atomic_word word;
  bench::report(name, bench::time_each(calls, [&](std::size_t) {
                  const auto seen = dripgate::detail::join_halves(word.high(), word.low());
                  const std::uint64_t now = dripgate::detail::read_counter();
                  return seen + now < room && word.compare_and_swap(seen, seen + 1);
                }));
}

}  // namespace

int main(int argc, char** /*argv*/) {
  using dripgate::parse_policy;
  measure("typed", dripgate::token_bucket{1'000'000, 1s, 1'000'000'000},
          dripgate::token_bucket{1, 1h});
  measure("parsed", parse_policy("1M/s burst 1G"), parse_policy("1/h"));
  measure_floor("floor admit", dripgate::detail::max_uint64);
  measure_floor("floor refuse", static_cast<std::uint64_t>(argc));
  for (const std::string kind : {"sliding-log", "fixed-window", "sliding-window"}) {
    measure(kind, parse_policy("1G/ms " + kind), parse_policy("1/h " + kind));
  }
}
