// What one decision reveals of a state, and what follows from that for the calls after it.
// Arithmetic only.
#pragma once

#include <cstdint>

#include <dripgate/gate.hpp>

namespace dripgate::detail {

/// At `at`, `room` units fit. `needed` units, which are more, do not fit before `fits_at`.
struct sighting {
  instant at;
  std::uint64_t room = 0;
  std::uint64_t needed = 0;
  instant fits_at;
  instant rests_at;
  std::uint64_t fading = 0;  // the use of a sliding window's previous one at `fits_at`, if known

  static sighting of(const decision& answer, std::uint64_t cost, const any_policy& policy,
                     instant at);
  static sighting rested(const any_policy& policy, instant at);
};

/// Calls that come one after another, and cost `total` in all. Each cost is a multiple of `grain`.
struct series {
  wide total = 0;
  std::uint64_t grain = 1;
};

// For a policy with a count above zero, and a series whose calls each fit it:

/// No earlier than this can the last of the series be admitted. It is exact for a token bucket.
/// For windows it is exact if the costs are equal, and the sighting is a refusal of `telling_cost`.
instant earliest_turn(const any_policy& policy, const sighting& seen, series calls, instant now);

/// The cost whose refusal tells the most of that turn.
std::uint64_t telling_cost(const any_policy& policy, series calls);

}  // namespace dripgate::detail
