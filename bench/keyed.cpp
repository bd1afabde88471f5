// bench_keyed KEYS integer|string [KIND]: one keyed limiter on the real clock.
#include <memory>
#include <span>

#include <dripgate/dripgate.hpp>

#include "keys.hpp"

using namespace std::chrono_literals;

namespace {

template <class Key, class Limiter>
double time_batches(Limiter& limit, const bench::key_list<Key>& list) {
  constexpr std::size_t batch = 250;
  std::vector<dripgate::decision> answers(batch);
  return bench::time_each(bench::accesses / batch,
                          [&](std::size_t i) {
                            limit.try_acquire_batch(std::span{list.all()}.subspan(i * batch, batch),
                                                    answers);
                            return answers.back();
                          }) /
         batch;
}

/// Each key is used once, and rests when about `keys` more have come.
template <class Key>
double time_churn(std::size_t keys) {
  dripgate::manual_clock clock;
  dripgate::keyed_limiter limit{
      dripgate::token_bucket{1, 1us * keys}, {.max_keys = 2 * keys}, clock};
  const dripgate::clock_ref real;
  const std::size_t warm_up = 2 * keys;
  const auto list = bench::in_order<Key>(warm_up + bench::accesses);
  const auto call = [&](std::size_t i) {
    if (i % 100 == 0) clock.advance(100us);
    bench::keep(real.now() > dripgate::instant{});  // what the real clock would cost
    return limit.try_acquire(list[i]);
  };
  bench::time_each(warm_up, call);
  return bench::time_each(bench::accesses, call, warm_up);
}

/// The floor for one call at a time: a counter read, and a load that misses the cache.
double time_one_miss(std::size_t keys) {
  const dripgate::detail::table_plan plan{keys};
  const dripgate::detail::slot_memory memory{plan, 24};
  const std::span bytes{memory.grid_of(0).start, 24 * keys};
  std::ranges::fill(bytes, std::byte{1});
  const dripgate::clock_ref real;
  std::uint64_t place = 0;
  return bench::time_each(bench::accesses, [&](std::size_t) {
    place =
        (place +
         static_cast<std::uint64_t>(
             bytes[dripgate::detail::high_half(dripgate::detail::times(place, bytes.size()))])) *
        0x5851F42D4C957F2D;
    return real.now().time_since_epoch().count() > static_cast<std::int64_t>(place);
  });
}

double longest_stall_ms(std::size_t keys) {
  dripgate::keyed_limiter limit{dripgate::token_bucket{1, 1h}, {.max_keys = keys}};
  std::chrono::nanoseconds longest{};
  dripgate::instant last = dripgate::default_clock::now();
  for (std::size_t key = 0; key < keys; ++key) {
    bench::keep(static_cast<bool>(limit.try_acquire(key)));
    const dripgate::instant now = dripgate::default_clock::now();
    longest = std::max(longest, now - std::exchange(last, now));
  }
  return std::chrono::duration<double, std::milli>{longest}.count();
}

template <class Key>
void measure(std::size_t keys, const std::string& kind) {
  if (!kind.empty()) {
    bench::measure_keys<Key>(keys, [&] {
      return std::make_unique<dripgate::keyed_limiter<>>(dripgate::parse_policy("100/h " + kind),
                                                         dripgate::keyed_options{.max_keys = keys});
    });
    return;
  }
  auto limit = bench::measure_keys<Key>(keys, [&] {
    return std::make_unique<dripgate::keyed_limiter<dripgate::token_bucket>>(
        dripgate::token_bucket{1, 1h, 800'000},
        dripgate::keyed_options{.max_keys = std::max<std::size_t>(keys, 1'000'000)});
  });
  const auto list = bench::uniform<Key>(keys);
  bench::report("batch", time_batches(*limit, list));
  bench::report("two threads", bench::time_each_on_two_threads(bench::accesses, [&](std::size_t i) {
                  return limit->try_acquire(list[i]);
                }));
  const auto strangers = bench::in_order<Key>(bench::accesses, keys);
  bench::report("flood", bench::time_each(bench::accesses, [&](std::size_t i) {
                  return limit->try_acquire(strangers[i]);
                }));
  limit.reset();
  bench::report("churn", time_churn<Key>(keys));
  bench::report("floor", time_one_miss(keys));
  bench::report("stall", longest_stall_ms(keys));
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::string kind = argc > 3 ? arguments[3] : "";
  (arguments.at(2) == "integer" ? measure<std::uint64_t>
                                : measure<std::string_view>)(std::stoul(arguments.at(1)), kind);
}
