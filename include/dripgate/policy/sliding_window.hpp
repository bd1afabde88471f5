// A quota in constant memory: the current fixed window's use, plus the previous window's weighted
// by how much of it lies within the last period, stays at most `count`.
// Threads: a plain value.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <dripgate/detail/window_quota.hpp>

namespace dripgate {

/// Close to a sliding log, with two counts in place of its list of calls.
class sliding_window : public detail::window_quota {
 public:
  /// `sliding_window{count, period}`. It has `count()`, `period()`, `largest_cost()` and `==`, as a
  /// token bucket does. A count of zero refuses everything. Throws std::invalid_argument for a
  /// count above 10^12, or a period outside 1 µs to 366 days.
  using window_quota::window_quota;

  // For the library's own parts:

  static constexpr std::string_view name = "sliding-window";

  struct state {
    instant start;  // of the current window
    std::uint64_t current = 0;
    std::uint64_t previous = 0;
  };

  constexpr decision check(const state& stored, instant now, std::uint64_t cost) const {
    using detail::ticks, detail::times;
    const state windows = rolled(stored, now);
    const detail::wide room = detail::excess(weight(count()), load(windows, now));
    decision::raw answer{.result = detail::outcome_of(cost, count(), weight(cost) <= room),
                         .count = count(),
                         .period = period(),
                         .room = room,
                         .wait = {},
                         .rest = {}};
    const auto until_end = windows.start - now + period();
    if (answer.result == decision::outcome::refused) {
      // The wait ends when one window's use has faded to what the cost leaves spare.
      const bool fits_this_window = windows.current + cost <= count();
      const std::uint64_t fading = fits_this_window ? windows.previous : windows.current;
      const std::uint64_t spare = count() - cost - (fits_this_window ? windows.current : 0);
      const auto until_faded = fits_this_window ? until_end : until_end + period();
      answer.ticks_per_ns = fading;
      answer.wait = times(ticks(until_faded), fading) - weight(spare);
    }
    if (windows.current + windows.previous > 0) {
      const auto until_rested = windows.current > 0 ? until_end + period() : until_end;
      answer.rest = times(ticks(until_rested), answer.ticks_per_ns);
    }
    return answer;
  }

  constexpr void charge(state& windows, instant now, std::uint64_t cost) const {
    windows = rolled(windows, now);
    windows.current += cost;
  }

  /// When a charge made at `now` counts from: later, if that reading was stale.
  static constexpr instant charge_time(const state& windows, instant now) {
    return std::max(now, windows.start);
  }

  constexpr void settle(state& windows, instant now, const settlement& correction) const {
    windows = rolled(windows, now);
    if (correction.at >= windows.start) {
      windows.current = settled(windows.current, correction);
    } else if (correction.at >= windows.start - period()) {
      windows.previous = settled(windows.previous, correction);
    }
  }

  constexpr bool rested(const state& windows, instant now) const {
    if (windows.current > 0) return now - windows.start >= 2 * period();
    return windows.previous == 0 || now - windows.start >= period();
  }

  constexpr usage in_use(const state& windows, instant now) const {
    return {load(rolled(windows, now), now), detail::ticks(period())};
  }

  constexpr state holding(const usage& used, instant now) const {
    return {window_of(now), whole_units(used), 0};
  }

  constexpr state stricter(const state& one, const state& other, instant now) const {
    now = std::max({now, one.start, other.start});
    const state left = rolled(one, now);
    const state right = rolled(other, now);
    return {left.start, std::max(left.current, right.current),
            std::max(left.previous, right.previous)};
  }

  /// Forgets use beyond the count, the oldest first.
  constexpr void trim(state& windows, instant now) const {
    windows = rolled(windows, now);
    if (load(windows, now) <= weight(count())) return;
    windows.current = std::min(windows.current, count());
    const detail::wide most =
        detail::divide_up(weight(count() - windows.current), overlap(windows, now));
    windows.previous = detail::low_half(std::min<detail::wide>(windows.previous, most));
  }

 private:
  constexpr state rolled(const state& windows, instant now) const {
    const auto age = now - windows.start;
    if (age < period()) return windows;
    if (age < 2 * period()) return {windows.start + period(), 0, windows.current};
    return {window_of(now), 0, 0};
  }

  /// Units are weighed in nanoseconds of overlap, which keeps the weighting exact.
  constexpr detail::wide weight(std::uint64_t units) const {
    return detail::times(units, detail::ticks(period()));
  }

  /// A reading from before the current window counts as its start.
  constexpr std::uint64_t overlap(const state& windows, instant now) const {
    return detail::ticks(period() - (std::max(now, windows.start) - windows.start));
  }

  constexpr detail::wide load(const state& windows, instant now) const {
    return weight(windows.current) + detail::times(windows.previous, overlap(windows, now));
  }
};

}  // namespace dripgate
