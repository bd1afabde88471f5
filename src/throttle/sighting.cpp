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

/// Its use fades no faster than the rate, and exactly so after a full window.
instant turn_of(const sliding_window& policy, const sighting& seen, series calls, instant now) {
  if (calls.total < seen.needed) return now;
  return later_by(seen.fits_at,
                  time_for(calls.total - seen.needed, policy.count(), policy.period()));
}

instant turn_of(const fixed_window& policy, const sighting& seen, series calls, instant /*now*/) {
  const wide beyond = calls.total - usable(seen.room, calls);
  return after_periods(seen.rests_at, (beyond - 1) / usable(policy.count(), calls), policy);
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
  return {.at = at,
          .room = room,
          .needed = wait.count() > 0 ? cost : std::min(room + 1, policy.largest_cost()),
          .fits_at = later_by(at, wait),
          .rests_at = later_by(at, answer.reset_after())};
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
