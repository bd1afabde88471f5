// Several limits on each key, as from "2/s burst 5; 100/day sliding-log".
// Threads: safe from any thread.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <dripgate/keyed_limiter.hpp>

namespace dripgate {

/// Asks all its limits at once, all or nothing. A cost is taken from each rate, and one place from
/// a limit of calls in flight.
class limiter_set {
 public:
  /// A `keyed_limiter` for each. Throws like that, and std::invalid_argument for no policy at all.
  explicit limiter_set(const std::vector<any_policy>& policies, keyed_options options = {},
                       clock_ref clock = {});

  /// Takes `cost` from `key` if it fits every limit now. Throws like `try_acquire_all`.
  joint_decision try_acquire(key_view key, units cost = 1) {
    return try_acquire_all(claims(key, cost));
  }

  /// The same for an estimate, or for places in flight. Throws like `try_reserve_all`.
  receipt try_reserve(key_view key, units estimate = 1) & {
    return try_reserve_all(claims(key, estimate));
  }

  /// For a throttle, or to be decided with further limits.
  std::vector<claim> claims(key_view key, units cost = 1) &;

  /// Its limits, in the order of their policies. Throws std::out_of_range for a wrong index.
  gate& at(std::size_t index) const { return *limits_.at(index); }
  std::size_t size() const { return limits_.size(); }

  // For the library's own parts:

  explicit limiter_set(std::vector<std::unique_ptr<gate>> limits);

 private:
  std::vector<std::unique_ptr<gate>> limits_;
};

}  // namespace dripgate
