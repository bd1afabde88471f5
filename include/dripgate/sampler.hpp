// Lets some events through and counts the rest, to thin a log or a stream. Safe from any thread.
#pragma once

#include <atomic>
#include <cstdint>

#include <dripgate/limiter.hpp>

namespace dripgate {

struct [[nodiscard]] sample {
  bool taken = false;
  std::uint64_t skipped = 0;  // if taken, the events dropped since the last one that was

  explicit operator bool() const { return taken; }
};

class sampler {
 public:
  /// One event per `interval`.
  explicit sampler(period_span interval, clock_ref clock = {})
      : sampler{token_bucket{1, interval}, clock} {}

  explicit sampler(const any_policy& rule, clock_ref clock = {}) : limiter_{rule, clock} {}

  sample try_sample(units cost = 1) {
    if (limiter_.try_acquire(cost)) {
      return {.taken = true, .skipped = skipped_.exchange(0, std::memory_order_relaxed)};
    }
    skipped_.fetch_add(1, std::memory_order_relaxed);
    return {};
  }

  /// Events dropped since the last one that was taken.
  std::uint64_t skipped() const { return skipped_.load(std::memory_order_relaxed); }

  void set_policy(const any_policy& next) { limiter_.set_policy(next); }

 private:
  limiter<any_policy> limiter_;
  std::atomic<std::uint64_t> skipped_{0};
};

}  // namespace dripgate
