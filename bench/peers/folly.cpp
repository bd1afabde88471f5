// bench_folly same|default: folly's TokenBucket. With KEYS integer|string, its F14 map under a
// mutex. On the same terms it has dripgate's clock, and keeps a string's fingerprint as dripgate
// does. clang-tidy sees this file only where folly is installed, since it cannot compile without
// it.
#include <memory>
#include <mutex>

#include <folly/TokenBucket.h>
#include <folly/container/F14Map.h>

#include <dripgate/clock.hpp>
#include <dripgate/detail/key_hasher.hpp>

#include "../keys.hpp"

namespace {

struct default_terms {
  using stored_text = std::string;

  static double now() { return folly::TokenBucket::defaultClockNow(); }
  static auto stored(auto key) { return key; }
};

struct same_terms {
  using stored_text = std::uint64_t;

  double now() const {
    return static_cast<double>((dripgate::detail::unfenced_now() - start).count()) * 1e-9;
  }
  static std::uint64_t stored(std::uint64_t key) { return key; }
  std::uint64_t stored(std::string_view key) const { return hash(key); }

  dripgate::instant start = dripgate::default_clock::now();
  dripgate::detail::key_hasher hash;
};

struct unpadded : folly::TokenBucketPolicyDefault {
  using align = std::integral_constant<std::size_t, 0>;
  using concurrent = std::false_type;  // the mutex guards it
};

template <class Terms, class Stored>
class keyed {
 public:
  explicit keyed(double rate = 1.0 / 3600, double burst = 800'000) : rate_{rate}, burst_{burst} {}

  double now() const { return terms_.now(); }

  bool try_acquire(const auto& key) { return try_acquire(key, now()); }
  bool try_acquire(const auto& key, double now) {
    const auto stored = terms_.stored(key);
    const std::lock_guard hold{mutex_};
    // A bucket that was empty long ago is full.
    return buckets_.try_emplace(stored, -1e10).first->second.consume(1, rate_, burst_, now);
  }

  void drop_rested(double now) {
    const std::lock_guard hold{mutex_};
    erase_if(buckets_,
             [&](const auto& each) { return each.second.available(rate_, burst_, now) >= burst_; });
  }

 private:
  using bucket = folly::BasicDynamicTokenBucket<unpadded>;

  Terms terms_;
  double rate_;
  double burst_;
  std::mutex mutex_;
  folly::F14FastMap<Stored, bucket> buckets_;
};

template <class Key, class Limiter>
void measure_map(std::size_t keys) {
  bench::measure_keys<Key>(keys, [] { return std::make_unique<Limiter>(); });

  // As in keyed.cpp. It sweeps once in each lifetime of a key, so it holds up to twice the live
  // keys.
  Limiter limit{1e6 / static_cast<double>(keys), 1};
  const auto list = bench::in_order<Key>((2 * keys) + std::max(keys, bench::accesses));
  std::size_t next_sweep = 0;
  const auto call = [&](std::size_t i) {
    const double now = static_cast<double>(i) * 1e-6;
    if (i == next_sweep) {
      limit.drop_rested(now);
      next_sweep += keys;
    }
    bench::keep(limit.now() > 0);
    return limit.try_acquire(list[i], now);
  };
  bench::time_each(2 * keys, call);
  bench::report("churn", bench::time_each(std::max(keys, bench::accesses), call, 2 * keys));
}

template <class Terms>
void measure_bucket() {
  constexpr std::size_t calls = 20'000'000;
  const Terms terms;
  folly::TokenBucket open{1e6, 1e9, -1e4};
  folly::TokenBucket drained{1.0 / 3600, 1};
  const auto admit = [&](std::size_t) { return open.consume(1, terms.now()); };
  const auto refuse = [&](std::size_t) { return drained.consume(1, terms.now()); };
  bench::report("admit", bench::time_each(calls, admit));
  bench::report("refuse", bench::time_each(calls, refuse));
  bench::report("two threads", bench::time_each_on_two_threads(calls, admit));
}

template <class Terms>
void measure(const std::vector<std::string>& arguments) {
  if (arguments.size() < 4) return measure_bucket<Terms>();
  const std::size_t keys = std::stoul(arguments[2]);
  if (arguments[3] == "integer")
    return measure_map<std::uint64_t, keyed<Terms, std::uint64_t>>(keys);
  measure_map<std::string_view, keyed<Terms, typename Terms::stored_text>>(keys);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  (arguments.at(1) == "same" ? measure<same_terms> : measure<default_terms>)(arguments);
}
