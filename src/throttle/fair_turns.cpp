#include "fair_turns.hpp"

#include <algorithm>

#include "resource.hpp"

namespace dripgate::detail {
namespace {

std::uint64_t combined(std::size_t id, const waiter& asker, bool with_keys) {
  for (const claim& each : asker.claims) {
    if (each.has_key == with_keys) boost::hash_combine(id, resource_of(each));
  }
  return id;
}

std::uint64_t flow_of(const waiter& asker) { return combined(asker.flow(), asker, true); }

/// The largest on a limit that it shares, such as the tokens beside one request.
double cost_of(const waiter& asker) {
  std::uint64_t cost = 1;
  for (const claim& each : asker.claims) cost = std::max(cost, each.has_key ? 1 : each.cost);
  return static_cast<double>(cost);
}

}  // namespace

void fair_turns::join(waiter& entrant) {
  const auto priority = static_cast<std::size_t>(priority_of(span_of(entrant.claims)));
  const std::uint64_t id = combined(priority, entrant, false);
  fair_group& group = groups_[id];
  group.id = id;
  ++group.waiters;
  entrant.more().group = &group;
}

void fair_turns::leave(waiter& leaver) {
  fair_group& group = *leaver.more().group;
  if (--group.waiters == 0) groups_.erase(groups_.find(group.id));
}

void fair_turns::give_round(waiter& head) {
  waiter::extras& own = head.more();
  if (own.round) return;
  const auto next = own.group->next_rounds.find(flow_of(head));
  const bool is_ahead = next != own.group->next_rounds.end() && next->second > own.group->round;
  // Half a turn on, or a stream of new keys would keep the group in one round for ever.
  own.round = is_ahead ? next->second : own.group->round + (cost_of(head) / own.weight / 2);
}

void fair_turns::note_served(waiter& served) {
  give_round(served);
  const waiter::extras& own = served.more();
  fair_group& group = *own.group;
  group.round = std::max(group.round, *own.round);
  double& next = group.next_rounds[flow_of(served)];
  next = std::max(next, *own.round + (cost_of(served) / own.weight));
  if (group.next_rounds.size() <= (2 * group.flows_after_pruning) + 16) return;
  boost::unordered::erase_if(group.next_rounds,
                             [&](const auto& each) { return each.second <= group.round; });
  group.flows_after_pruning = group.next_rounds.size();
}

}  // namespace dripgate::detail
