// The simplest quota: at most `count` units per window. Windows start at multiples of
// the period since the Unix epoch, so up to twice the count can pass around a window's edge.
// Threads: a plain value.
#pragma once

#include <chrono>
#include <string_view>

#include <dripgate/detail/counted_window.hpp>

namespace dripgate {

/// Counts the use in each window, and starts afresh at its edge.
class fixed_window : public detail::counted_window<fixed_window> {
 public:
  /// `fixed_window{count, period}`. It has `count()`, `period()`, `largest_cost()` and `==`, as a
  /// token bucket does. A count of zero refuses everything. Throws std::invalid_argument for a
  /// count above 10^12, or a period outside 1 µs to 366 days.
  using counted_window::counted_window;

  // For the library's own parts:

  static constexpr std::string_view name = "fixed-window";

  constexpr std::chrono::nanoseconds length_from(instant /*start*/) const { return period(); }
};

}  // namespace dripgate
