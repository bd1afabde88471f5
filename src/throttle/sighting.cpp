#include "sighting.hpp"

#include <algorithm>

#include "resource.hpp"

namespace dripgate::detail {
namespace {

/// Calls of 3 can use only 9 of a window of 10.
std::uint64_t usable(std::uint64_t units, series calls) { return units - (units % calls.grain); }

instant after_periods(instant start, wide periods, const window_quota& policy) {
  return later_by(start, time_for(periods, 1, policy.period()));
}

instant turn_of(const token_bucket& policy, const sighting& seen, series calls, instant now) {
  const auto refill = [&](wide units) { return time_for(units, policy.count(), policy.period()); };
  if (calls.total < seen.needed) return seen.fits_at - refill(seen.needed - calls.total);
  // The second term counts for an old sighting, since a full bucket gains nothing.
  return std::max(later_by(seen.fits_at, refill(calls.total - seen.needed)),
                  later_by(now, refill(excess<wide>(calls.total, policy.burst()))));
}

/// The state at `fits_at`, when the needed units just fit.
sliding_window::state state_when_it_fits(const sliding_window& policy, const sighting& seen) {
  const std::chrono::nanoseconds left = (seen.rests_at - seen.fits_at) % policy.period();
  const wide still_counts = divide_up(times(seen.fading, ticks(left)), ticks(policy.period()));
  const wide current = excess<wide>(policy.count() - seen.needed, still_counts);
  return {seen.fits_at + left - policy.period(), low_half(current), seen.fading};
}

/// Runs the policy for some windows. Beyond them, use fades no faster than the rate.
instant turn_of(const sliding_window& policy, const sighting& seen, series calls, instant now) {
  constexpr int most_windows = 16;
  if (calls.total < seen.needed) return now;
  const auto at_the_rate = [&](instant start, wide units) {
    return later_by(start, time_for(units, policy.count(), policy.period()));
  };
  if (seen.fading == 0 || seen.rests_at < seen.fits_at) {
    return at_the_rate(seen.fits_at, calls.total - seen.needed);
  }
  sliding_window::state windows = state_when_it_fits(policy, seen);
  for (int window = 0; window < most_windows; ++window) {
    const instant end = windows.start + policy.period();
    const instant last = end - std::chrono::nanoseconds{1};
    const std::uint64_t room = usable(policy.check(windows, last, 0).remaining(), calls);
    if (calls.total <= room) {
      return windows.start +
             policy.check(windows, windows.start, low_half(calls.total)).retry_after();
    }
    calls.total -= room;
    windows = {end, 0, windows.current + room};
  }
  return at_the_rate(windows.start, excess<wide>(calls.total, policy.count()));
}

instant turn_of(const fixed_window& policy, const sighting& seen, series calls, instant /*now*/) {
  const wide beyond = calls.total - usable(seen.room, calls);
  return after_periods(seen.rests_at, (beyond - 1) / usable(policy.count(), calls), policy);
}

/// Months differ, so it looks no further than the next.
instant turn_of(const calendar_quota& /*policy*/, const sighting& seen, series /*calls*/,
                instant /*now*/) {
  return seen.rests_at;
}

instant turn_of(const in_flight& /*policy*/, const sighting& /*seen*/, series /*calls*/,
                instant now) {
  return now;
}

/// Each call that leaves the window lets one in, which leaves a period later, and so on.
instant turn_of(const sliding_log& policy, const sighting& seen, series calls, instant now) {
  const instant first_round = telling_cost(policy, calls) >= seen.needed ? seen.fits_at : now;
  const wide later_rounds = (calls.total - 1) / usable(policy.count(), calls);
  return after_periods(std::max(first_round, now), later_rounds, policy);
}

}  // namespace

sighting sighting::of(const decision& answer, std::uint64_t cost, const any_policy& policy,
                      instant at) {
  const std::chrono::nanoseconds wait = answer.repeat_after();
  const std::uint64_t room = std::min(answer.remaining(), policy.largest_cost());
  const instant rests_at = later_by(at, answer.reset_after());
  // For a bucket, that tells the room to the fraction.
  if (wait.count() == 0 && policy.get_if<token_bucket>() != nullptr) {
    return {at, room, policy.largest_cost(), rests_at, rests_at};
  }
  return {.at = at,
          .room = room,
          .needed = wait.count() > 0 ? cost : std::min(room + 1, policy.largest_cost()),
          .fits_at = later_by(at, wait),
          .rests_at = rests_at,
          .fading = wait.count() > 0 ? answer.refill_count() : 0};
}

sighting sighting::rested(const any_policy& policy, instant at) {
  return {at, policy.largest_cost(), policy.largest_cost(), at, at};
}

instant earliest_turn(const any_policy& policy, const sighting& seen, series calls, instant now) {
  if (calls.total <= seen.room) return now;
  return std::max(now,
                  policy.visit([&](const auto& kind) { return turn_of(kind, seen, calls, now); }));
}

std::uint64_t telling_cost(const any_policy& policy, series calls) {
  if (policy.get_if<token_bucket>() != nullptr) {
    return low_half(std::min<wide>(calls.total, policy.largest_cost()));
  }
  if (policy.get_if<sliding_log>() == nullptr || calls.total == 0) return calls.grain;
  return low_half((calls.total - 1) % usable(policy.count(), calls)) + 1;
}

}  // namespace dripgate::detail
