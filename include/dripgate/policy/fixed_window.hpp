// The policy for calendar quotas: at most `count` units per window. Windows start at multiples of
// the period since the Unix epoch, so up to twice the count can pass around a window's edge.
// Threads: a plain value.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <dripgate/detail/window_quota.hpp>

namespace dripgate {

/// Counts the use in each window, and starts afresh at its edge.
class fixed_window : public detail::window_quota {
 public:
  /// `fixed_window{count, period}`. It has `count()`, `period()`, `largest_cost()` and `==`, as a
  /// token bucket does. A count of zero refuses everything. Throws std::invalid_argument for a
  /// count above 10^12, or a period outside 1 µs to 366 days.
  using window_quota::window_quota;

  // For the library's own parts:

  static constexpr std::string_view name = "fixed-window";

  struct state {
    instant start;
    std::uint64_t used = 0;
  };

  constexpr decision check(const state& stored, instant now, std::uint64_t cost) const {
    const state window = rolled(stored, now);
    const auto until_end = window.start - now + period();
    return describe(outcome_for(window.used, cost), window.used, until_end, until_end);
  }

  constexpr void charge(state& window, instant now, std::uint64_t cost) const {
    window = rolled(window, now);
    window.used += cost;
  }

  /// When a charge made at `now` counts from: later, if that reading was stale.
  static constexpr instant charge_time(const state& window, instant now) {
    return std::max(now, window.start);
  }

  constexpr void settle(state& window, instant now, const settlement& correction) const {
    window = rolled(window, now);
    if (correction.at >= window.start) window.used = settled(window.used, correction);
  }

  constexpr bool rested(const state& window, instant now) const {
    return window.used == 0 || now - window.start >= period();
  }

  constexpr usage in_use(const state& window, instant now) const {
    return {rolled(window, now).used};
  }

  constexpr state holding(const usage& used, instant now) const {
    return {window_of(now), whole_units(used)};
  }

 private:
  /// A reading from before the stored window counts in that window.
  constexpr state rolled(const state& window, instant now) const {
    return now - window.start < period() ? window : state{window_of(now), 0};
  }
};

}  // namespace dripgate
