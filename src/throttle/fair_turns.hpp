// Lets keys take turns, by start-time fair queueing. It has no clock or lock.
//
// Waiters of one priority that share the same limits are a *group*, and those of one key in it a
// *flow*. Each gets a *round*, and the lowest goes first. A flow's next round is later than its
// last by the cost over the weight, and is never before the round that the group has reached.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include <boost/unordered/unordered_flat_map.hpp>

#include <dripgate/detail/throttle/waiter.hpp>

namespace dripgate::detail {

struct fair_group {
  std::uint64_t id = 0;
  std::size_t waiters = 0;
  double round = 0;
  boost::unordered_flat_map<std::uint64_t, double> next_rounds;  // of flows that are ahead of it
  std::size_t flows_after_pruning = 0;
};

class fair_turns {
 public:
  /// From a waiter's arrival to its end.
  void join(waiter& entrant);
  void leave(waiter& leaver);

  /// Only a line's head gets a round, so a waiter that gives up costs its flow nothing.
  static void give_round(waiter& head);

  /// It was admitted, or sent to the store. To repeat this changes nothing.
  static void note_served(waiter& served);

 private:
  std::unordered_map<std::uint64_t, fair_group> groups_;
};

}  // namespace dripgate::detail
