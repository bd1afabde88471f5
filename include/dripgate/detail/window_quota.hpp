// What the window policies share: a count, a period, and the arithmetic on whole units.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>

#include <dripgate/policy/policy.hpp>

namespace dripgate::detail {

class window_quota {
 public:
  window_quota(units count, period_span period) : count_{count}, period_{period.get()} {
    validate_rate(count_, period_);
  }
  constexpr window_quota(unchecked /*tag*/, std::uint64_t count, std::uint64_t period,
                         std::uint64_t /*size*/)
      : count_{count}, period_{period} {}

  constexpr std::uint64_t count() const { return count_; }
  constexpr std::chrono::nanoseconds period() const { return period_; }
  constexpr std::uint64_t largest_cost() const { return count_; }
  constexpr bool operator==(const window_quota&) const = default;

  constexpr instant window_of(instant time) const {
    return time - time.time_since_epoch() % period_;
  }

 protected:
  /// Debts stop growing here, far beyond any count, so that sums of them cannot overflow.
  static constexpr std::uint64_t deepest_debt = std::uint64_t{1} << 52;

  static constexpr std::uint64_t settled(std::uint64_t used, const settlement& correction) {
    return std::min(excess(used, correction.estimate) + correction.actual, deepest_debt);
  }

  constexpr std::uint64_t whole_units(const usage& used) const {
    return low_half(used.in_parts(1, count_));
  }

  constexpr decision::outcome outcome_for(std::uint64_t used, std::uint64_t cost) const {
    return outcome_of(cost, count_, cost <= excess(count_, used));
  }

  constexpr decision describe(decision::outcome result, std::uint64_t used,
                              std::chrono::nanoseconds wait, std::chrono::nanoseconds rest) const {
    return decision::raw{.result = result,
                         .count = count_,
                         .period = period_,
                         .room = times(excess(count_, used), ticks(period_)),
                         .wait = result == decision::outcome::refused ? ticks(wait) : 0,
                         .rest = used == 0 ? 0 : ticks(rest)};
  }

 private:
  std::uint64_t count_;
  std::chrono::nanoseconds period_;
};

}  // namespace dripgate::detail
