// What a throttle knows of one key whose state it cannot see at once: the last answer, and the asks
// on their way. From that it tells when one more is worth sending. It has no clock, lock or I/O.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "place_view.hpp"
#include "sighting.hpp"

namespace dripgate::detail {

/// To ask only for a line's head would release one waiter in a round trip, and to ask for all would
/// swamp the store with refusals. So waiters are sent at the pace at which they should fit.
class store_view {
 public:
  explicit store_view(const any_policy& policy) : policy_{policy}, places_{policy.count()} {}

  /// Nothing, if that depends on an answer that is on its way. A waiter that `is_hurried` has no
  /// time for one, and may then pass a dearer waiter.
  std::optional<instant> time_to_ask(std::uint64_t cost, bool is_hurried, instant deadline,
                                     instant now) const;

  void note_round_trip(std::chrono::nanoseconds shortest) { round_trip_ = shortest; }
  void note_sent(std::uint64_t cost);
  void note_returned(std::uint64_t cost, std::chrono::nanoseconds took);
  void note_answer(const decision& answer, std::uint64_t cost, instant at);
  void note_booking(instant turn, instant at);

  /// After a refund, a freed place, a reset or a new policy, no answer counts that was asked for
  /// before.
  void outdate(const any_policy& policy, std::uint64_t next_ask);
  bool heeds(std::uint64_t ask) const {
    return ask >= first_ask_heeded_ || policy_.counts_places();
  }

  /// An ask takes part of a round trip to get there, and the answer that told its time took the
  /// rest. So it can leave this much early, which keeps a margin for jitter.
  std::chrono::nanoseconds lead() const { return round_trip_ * 7 / 8; }

  const any_policy& policy() const { return policy_; }
  const std::optional<sighting>& seen() const { return seen_; }
  instant held_until() const { return is_held_ ? not_before_ : instant{}; }
  std::uint64_t cost_on_its_way() const { return cost_on_its_way_; }

 private:
  void measure_pace(const decision& answer, std::uint64_t cost, instant at);
  instant likely_turn_in_log(std::uint64_t total) const;

  any_policy policy_;
  std::optional<sighting> seen_;
  place_view places_;
  instant not_before_;  // after a refusal that the policy does not explain
  bool is_held_ = false;
  std::uint64_t cost_on_its_way_ = 0;
  std::uint64_t dearest_on_its_way_ = 0;
  std::uint64_t first_ask_heeded_ = 0;
  std::chrono::nanoseconds round_trip_{};
  bool is_outdated_ = false;

  // How fast room has lately come back: `freed_` units in `freed_within_`.
  std::uint64_t freed_ = 0;
  std::chrono::nanoseconds freed_within_{};
  instant measure_began_;
  std::int64_t taken_less_first_room_ = 0;
};

}  // namespace dripgate::detail
