// The policy for plans: at most `count` units in each day, week or month of the calendar, in UTC.
// Threads: a plain value.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string_view>

#include <dripgate/detail/counted_window.hpp>

namespace dripgate {

/// The window of a `calendar_quota`.
enum class calendar_unit : std::uint8_t {
  day = 1,     // from midnight
  week = 7,    // from Monday
  month = 31,  // from the 1st
};

/// A fixed window whose edges are those of the calendar.
class calendar_quota : public detail::counted_window<calendar_quota> {
 public:
  /// It has `count()`, `period()`, `largest_cost()` and `==`, as a token bucket does. A month's
  /// `period()` is its longest, 31 days. Throws std::invalid_argument for a count above 10^12.
  calendar_quota(units count, calendar_unit unit)
      : counted_window{count, std::chrono::days{static_cast<int>(unit)}} {}

  /// What it was made from.
  constexpr calendar_unit unit() const {
    return static_cast<calendar_unit>(period() / std::chrono::days{1});
  }

  // For the library's own parts:

  static constexpr std::string_view name = "calendar";

  constexpr calendar_quota(detail::unchecked tag, std::uint64_t count, std::uint64_t period,
                           std::uint64_t size)
      : counted_window{tag, count, period, size} {}

  /// The first week begins with the epoch, which was a Thursday.
  constexpr instant window_of(instant time) const {
    using namespace std::chrono;
    const sys_days day = floor<days>(time);
    if (unit() == calendar_unit::day) return day;
    if (unit() == calendar_unit::week) return std::max(day - (weekday{day} - Monday), sys_days{});
    return day - (year_month_day{day}.day() - 1d);
  }

  constexpr std::chrono::nanoseconds length_from(instant start) const {
    using namespace std::chrono;
    const sys_days day = floor<days>(start);
    if (unit() == calendar_unit::day) return period();
    if (unit() == calendar_unit::week) return period() - (weekday{day} - Monday);
    const year_month_day date{day};
    return sys_days{date.year() / date.month() / last} - day + days{1};
  }
};

}  // namespace dripgate
