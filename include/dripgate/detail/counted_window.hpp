// One count for each window, which starts afresh at the window's edge.
#pragma once

#include <algorithm>
#include <cstdint>

#include <dripgate/detail/window_quota.hpp>

namespace dripgate::detail {

struct window_count {
  instant start;
  std::uint64_t used = 0;
};

/// `Policy` says where the edges lie, by `window_of(time)` and `length_from(start)`.
template <class Policy>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): it has only inherited constructors
class counted_window : public window_quota {
 public:
  using window_quota::window_quota;
  using state = window_count;

  constexpr decision check(const state& stored, instant now, std::uint64_t cost) const {
    const state window = rolled(stored, now);
    const auto until_end = window.start - now + edges().length_from(window.start);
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
    return window.used == 0 || has_ended(window, now);
  }

  constexpr usage in_use(const state& window, instant now) const {
    return {rolled(window, now).used};
  }

  constexpr state holding(const usage& used, instant now) const {
    return {edges().window_of(now), whole_units(used)};
  }

  constexpr state stricter(const state& one, const state& other, instant now) const {
    now = std::max({now, one.start, other.start});
    return {edges().window_of(now), std::max(rolled(one, now).used, rolled(other, now).used)};
  }

 private:
  constexpr const Policy& edges() const { return static_cast<const Policy&>(*this); }

  constexpr bool has_ended(const state& window, instant now) const {
    return now - window.start >= edges().length_from(window.start);
  }

  /// A reading from before the stored window counts in that window.
  constexpr state rolled(const state& window, instant now) const {
    return has_ended(window, now) ? state{edges().window_of(now), 0} : window;
  }
};

}  // namespace dripgate::detail
