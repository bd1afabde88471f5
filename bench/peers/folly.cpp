// folly's TokenBucket; or, with KEYS integer|string, its F14 map under a mutex.
// clang-tidy sees this file only where folly is installed, since it cannot compile without it.
#include <memory>
#include <mutex>

#include <folly/TokenBucket.h>
#include <folly/container/F14Map.h>

#include "../keys.hpp"

namespace {

struct unpadded : folly::TokenBucketPolicyDefault {
  using align = std::integral_constant<std::size_t, 0>;
  using concurrent = std::false_type;  // the mutex guards it
};

template <class Stored>
class keyed {
 public:
  explicit keyed(double rate = 1.0 / 3600, double burst = 800'000) : rate_{rate}, burst_{burst} {}

  bool try_acquire(const auto& key, double now = bucket::defaultClockNow()) {
    const std::lock_guard hold{mutex_};
    // A bucket that was empty long ago is full.
    return buckets_.try_emplace(key, -1e10).first->second.consume(1, rate_, burst_, now);
  }

  void drop_rested(double now) {
    const std::lock_guard hold{mutex_};
    erase_if(buckets_,
             [&](const auto& each) { return each.second.available(rate_, burst_, now) >= burst_; });
  }

 private:
  using bucket = folly::BasicDynamicTokenBucket<unpadded>;

  double rate_;
  double burst_;
  std::mutex mutex_;
  folly::F14FastMap<Stored, bucket> buckets_;
};

template <class Key, class Stored>
void measure_map(std::size_t keys) {
  bench::measure_keys<Key>(keys, [] { return std::make_unique<keyed<Stored>>(); });

  // As in keyed.cpp. It sweeps once in each lifetime of a key, so it holds up to twice the live
  // keys.
  keyed<Stored> limit{1e6 / static_cast<double>(keys), 1};
  const auto list = bench::in_order<Key>((2 * keys) + std::max(keys, bench::accesses));
  const auto call = [&](std::size_t i) {
    const double now = static_cast<double>(i) / 1e6;
    if (i % keys == 0) limit.drop_rested(now);
    bench::keep(folly::TokenBucket::defaultClockNow() > 0);
    return limit.try_acquire(list[i], now);
  };
  bench::time_each(2 * keys, call);
  bench::report("churn", bench::time_each(std::max(keys, bench::accesses), call, 2 * keys));
}

void measure_bucket() {
  constexpr std::size_t calls = 20'000'000;
  folly::TokenBucket open{1e6, 1e9, -1e4};
  folly::TokenBucket drained{1.0 / 3600, 1};
  const auto admit = [&](std::size_t) { return open.consume(1); };
  bench::report("admit", bench::time_each(calls, admit));
  bench::report("refuse", bench::time_each(calls, [&](std::size_t) { return drained.consume(1); }));
  bench::report("two threads", bench::time_each_on_two_threads(calls, admit));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    measure_bucket();
  } else if (std::string_view{argv[2]} == "integer") {
    measure_map<std::uint64_t, std::uint64_t>(std::stoul(argv[1]));
  } else {
    measure_map<std::string_view, std::string>(std::stoul(argv[1]));
  }
}
