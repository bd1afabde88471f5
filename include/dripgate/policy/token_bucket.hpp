// The policy for pacing: at most `burst + count × L / period` units in any span of length L.
// Threads: a plain value.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <string_view>

#include <dripgate/policy/policy.hpp>

namespace dripgate {

/// A bucket holds up to `burst` units, and refills at `count` units per `period`.
class token_bucket {
 public:
  /// A count of zero refuses everything. Throws std::invalid_argument for a count or burst above
  /// 10^12, a burst of 0, a period outside 1 µs to 366 days, or a refill of over 100 years.
  token_bucket(units count, period_span period, units burst = 1);

  /// A fractional count does not compile.
  template <std::floating_point Count>
  token_bucket(Count, period_span, units = 1) = delete;  // use token_bucket::per_second

  /// Reads `rate` as the simplest fraction that it stands for: 1.0 / 3 is one in three seconds.
  /// Throws std::invalid_argument like the constructor, and for a negative rate or a NaN.
  static token_bucket per_second(double rate, units burst = 1);

  /// Admits every cost.
  static constexpr token_bucket unlimited() {
    return {detail::unchecked{}, 0, 0, detail::max_uint64};
  }

  /// What it was made from.
  constexpr std::uint64_t count() const { return count_; }
  constexpr std::chrono::nanoseconds period() const { return std::chrono::nanoseconds{period_}; }
  constexpr std::uint64_t burst() const { return burst_; }
  constexpr bool is_unlimited() const { return period_ == 0; }

  /// The most that one call can take, which is the burst.
  constexpr std::uint64_t largest_cost() const { return burst_; }

  /// Whether both were made from the same numbers.
  constexpr bool operator==(const token_bucket&) const = default;

  // For the library's own parts:

  static constexpr std::string_view name = "token-bucket";

  constexpr token_bucket(detail::unchecked /*tag*/, std::uint64_t count, std::uint64_t period,
                         std::uint64_t burst)
      : count_{count}, period_{period}, burst_{burst} {}

  /// One timestamp: when the bucket will be full again. Time is counted in ticks of 1/count ns, so
  /// one unit takes exactly `period` ticks to come back and nothing is rounded.
  struct state {
    detail::packed_wide full_at;  // under 2^104: 2^63 ns plus a refill, times a count under 2^40
  };

  constexpr decision check(const state& bucket, instant now, std::uint64_t cost) const {
    const detail::wide owed = backlog(bucket, now);
    const detail::wide needed = owed + price(cost);
    const detail::wide capacity = price(burst_);
    return decision::raw{.result = detail::outcome_of(cost, burst_, needed <= capacity),
                         .count = count_,
                         .period = period(),
                         .ticks_per_ns = count_,
                         .room = detail::excess(capacity, owed),
                         .wait = cost == 0 ? 0 : detail::excess(needed, capacity),
                         .rest = owed};
  }

  constexpr void charge(state& bucket, instant now, std::uint64_t cost) const {
    bucket.full_at = std::max(bucket.full_at.get(), in_ticks(now)) + price(cost);
  }

  constexpr void settle(state& bucket, instant now, const settlement& correction) const {
    if (correction.actual > correction.estimate) {
      charge(bucket, now, correction.actual - correction.estimate);
      bucket.full_at = std::min(bucket.full_at.get(), in_ticks(instant::max()));
      return;
    }
    // What has flowed back since the charge may have been taken again, so it is not refunded.
    const detail::wide refilled = detail::excess(in_ticks(now), in_ticks(correction.at));
    const detail::wide unused = price(correction.estimate - correction.actual);
    bucket.full_at = detail::excess(bucket.full_at.get(), detail::excess(unused, refilled));
  }

  constexpr bool rested(const state& bucket, instant now) const {
    return bucket.full_at.get() <= in_ticks(now);
  }

  constexpr usage in_use(const state& bucket, instant now) const {
    return is_unlimited() ? usage{} : usage{backlog(bucket, now), period_};
  }

  constexpr state holding(const usage& used, instant now) const {
    return {in_ticks(now) + used.in_parts(period_, burst_)};
  }

  /// Like `holding`, with what lies beyond the burst as a debt.
  constexpr state owing(const usage& used, instant now) const {
    constexpr std::uint64_t beyond_any_debt = std::uint64_t{1} << 62;
    return {std::min(in_ticks(now) + used.in_parts(period_, beyond_any_debt),
                     in_ticks(instant::max()))};
  }

  /// A state that leaves no more room than either, now or later.
  static constexpr state stricter(const state& one, const state& other, instant /*now*/) {
    return {std::max(one.full_at.get(), other.full_at.get())};
  }

  constexpr bool is_faster_than(const token_bucket& other) const {
    return detail::times(count_, other.period_) > detail::times(other.count_, period_);
  }

  constexpr detail::wide in_ticks(instant time) const {
    return detail::times(detail::ticks(time), count_);
  }

 private:
  constexpr detail::wide price(std::uint64_t cost) const { return detail::times(cost, period_); }
  constexpr detail::wide backlog(const state& bucket, instant now) const {
    return detail::excess(bucket.full_at.get(), in_ticks(now));
  }

  std::uint64_t count_;
  std::uint64_t period_;  // in nanoseconds; zero makes every cost free
  std::uint64_t burst_;   // zero when a count of zero refuses everything
};

}  // namespace dripgate
