// Lets some events through and counts the rest, to thin a log or a stream.
// Threads: safe from any thread.
#pragma once

#include <atomic>
#include <cstdint>

#include <dripgate/limiter.hpp>

namespace dripgate {

/// What `try_sample` says of one event.
struct [[nodiscard]] sample {
  bool taken = false;         // whether to pass the event on
  std::uint64_t skipped = 0;  // if taken, the events dropped since the last one that was

  /// The same as `taken`.
  explicit operator bool() const { return taken; }
};

/// A limiter that also counts what it refused.
class sampler {
 public:
  /// One event per `interval`. Throws std::invalid_argument unless that is 1 µs to 366 days.
  explicit sampler(period_span interval, clock_ref clock = {})
      : sampler{token_bucket{1, interval}, clock} {}

  /// Events as any policy admits them.
  explicit sampler(const any_policy& policy, clock_ref clock = {}) : limiter_{policy, clock} {}

  /// Decides on one event.
  sample try_sample(units cost = 1) {
    if (limiter_.try_acquire(cost)) {
      return {.taken = true, .skipped = skipped_.exchange(0, std::memory_order_relaxed)};
    }
    skipped_.fetch_add(1, std::memory_order_relaxed);
    return {};
  }

  /// Events dropped since the last one that was taken.
  std::uint64_t skipped() const { return skipped_.load(std::memory_order_relaxed); }

  /// As for a `limiter`.
  void set_policy(const any_policy& next) { limiter_.set_policy(next); }

 private:
  limiter<any_policy> limiter_;
  std::atomic<std::uint64_t> skipped_{0};
};

}  // namespace dripgate
