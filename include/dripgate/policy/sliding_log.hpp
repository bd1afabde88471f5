// The policy for a strict quota: at most `count` units in any half-open window of one period.
// It keeps 16 bytes for each call in the window, whatever the call cost.
// Threads: a plain value.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <dripgate/detail/call_log.hpp>
#include <dripgate/detail/window_quota.hpp>

namespace dripgate {

/// Remembers each call until it is one period old.
class sliding_log : public detail::window_quota {
 public:
  /// `sliding_log{count, period}`. It has `count()`, `period()`, `largest_cost()` and `==`, as a
  /// token bucket does. A count of zero refuses everything. Throws std::invalid_argument for a
  /// count above 10^12, or a period outside 1 µs to 366 days.
  using window_quota::window_quota;

  // For the library's own parts:

  static constexpr std::string_view name = "sliding-log";

  using state = detail::call_log;

  decision check(const state& log, instant now, std::uint64_t cost) const {
    const std::size_t first = first_live(log, now);
    const std::uint64_t used = log.cost_from(first);
    const decision::outcome result = outcome_for(used, cost);
    const instant last_to_leave = result == decision::outcome::refused
                                      ? log.time_of(last_beyond(log, first, count() - cost))
                                      : now;
    return describe(result, used, last_to_leave - now + period(), log.newest() - now + period());
  }

  void charge(state& log, instant now, std::uint64_t cost) const {
    log.drop_oldest(first_live(log, now));
    log.append(now, cost, period());
  }

  /// `check` and then `charge`, with one search where they would make three.
  [[gnu::always_inline]] decision check_and_charge(state& log, instant now,
                                                   std::uint64_t cost) const {
    const std::size_t first = first_live(log, now);
    const std::uint64_t used = log.cost_from(first);
    if (cost == 0 || cost > detail::excess(count(), used)) return check(log, now, cost);
    log.drop_oldest(first);
    log.append(now, cost, period());
    return describe(decision::outcome::admitted, used + cost, {}, log.newest() - now + period());
  }

  /// When a charge made at `now` counts from: later, if that reading was stale.
  static instant charge_time(const state& log, instant now) { return std::max(now, log.newest()); }

  void settle(state& log, instant now, const settlement& correction) const {
    if (expired(correction.at, std::max(now, log.newest()))) return;
    const std::uint64_t logged = log.cost_at(correction.at);
    if (correction.actual > correction.estimate) {
      if (log.cost_from(0) >= deepest_debt) return;
      log.set_cost(correction.at, logged + correction.actual - correction.estimate, period());
    } else if (logged >= correction.estimate) {
      log.set_cost(correction.at, settled(logged, correction), period());
    }
  }

  bool rested(const state& log, instant now) const {
    return log.empty() || expired(log.newest(), now);
  }

  usage in_use(const state& log, instant now) const {
    return {log.cost_from(first_live(log, now))};
  }

  state holding(const usage& used, instant now) const {
    state log;
    if (const std::uint64_t units = whole_units(used)) log.append(now, units, period());
    return log;
  }

  /// At each age, the larger cost since then. It dates calls up to an eighth of a period later, and
  /// so has few entries. `one` is given back if it will do.
  state stricter(state one, const state& other, instant now) const;

  /// Forgets use beyond the count, the oldest first.
  void trim(state& log, instant now) const {
    log.drop_oldest(first_live(log, now));
    if (log.cost_from(0) <= count()) return;
    log.drop_oldest(last_beyond(log, 0, count()));
    log.set_cost(log.time_of(0), count() - log.cost_from(1), period());
  }

 private:
  bool expired(instant call, instant now) const { return now - call >= period(); }

  std::size_t first_live(const state& log, instant now) const {
    return log.first_after(now - period());
  }

  /// The last entry that must leave the window before at most `units` are in it.
  static std::size_t last_beyond(const state& log, std::size_t first, std::uint64_t units) {
    return log.first_where(first,
                           [&](std::size_t index) { return log.cost_from(index + 1) <= units; });
  }
};

}  // namespace dripgate
