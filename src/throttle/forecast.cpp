#include "forecast.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace dripgate::detail {
namespace {

std::uint64_t within_line(resource_id resource, std::uint64_t line) {
  std::size_t id = line;
  boost::hash_combine(id, resource);
  return id;
}

std::uint64_t at_its_priority(const claim& wanted) {
  return within_line(resource_of(wanted), static_cast<std::uint64_t>(wanted.priority));
}

decision as_decision(const any_policy& policy, const sighting& seen, instant turn, instant now) {
  const decision fits = decision::raw{.result = decision::outcome::admitted,
                                      .count = policy.count(),
                                      .period = policy.period(),
                                      .room = times(seen.room, ticks(policy.period())),
                                      .wait = 0,
                                      .rest = ticks(std::max(seen.rests_at, now) - now)};
  return turn > now ? fits.refused_for(turn - now) : fits;
}

/// For a shared log, whose answers tell only when its first and last calls leave.
void note_doubt(claim probe, series calls, const store_view& view,
                const std::optional<sighting>& seen, instant deadline, instant now,
                forecast::outlook& all) {
  const any_policy policy = policy_of(probe);
  // What is on its way will be in the log by the time that a peek arrives.
  const series unsent{excess<wide>(calls.total, view.cost_on_its_way()), calls.grain};
  probe.cost = telling_cost(policy, unsent);
  const auto later_rounds = earliest_turn(policy, sighting::rested(policy, now), unsent, now) - now;
  const bool is_known = seen && (probe.cost <= seen->room ||
                                 (probe.cost == seen->needed && seen->fits_at > seen->at));
  const instant latest = seen ? seen->rests_at : now + policy.period();
  if (!is_known && later_by(latest, later_rounds) > deadline) {
    all.doubt = probe;
    all.after_doubt = later_rounds;
  }
}

}  // namespace

std::shared_ptr<void> open_estimates::open(std::span<const claim> charged,
                                           std::shared_ptr<void> owner,
                                           std::function<void()> on_close) {
  std::vector<std::pair<resource_id, std::uint64_t>> opened;
  for (const claim& each : charged) {
    if (!each.is_firm && each.cost > 0 && !each.limit->counts_places())
      opened.emplace_back(resource_of(each), each.cost);
  }
  if (opened.empty()) return owner;
  std::unique_lock hold{mutex_};
  for (const auto& [resource, cost] : opened) costs_[resource] += cost;
  hold.unlock();
  return {this, [this, owner = std::move(owner), opened = std::move(opened),
                 on_close = std::move(on_close)](void* /*this*/) {
            std::unique_lock hold_again{mutex_};
            for (const auto& [resource, cost] : opened) {
              costs_.at(resource) -= cost;
              if (costs_.at(resource) == 0) costs_.erase(resource);
            }
            hold_again.unlock();
            on_close();
          }};
}

wide open_estimates::on(resource_id resource) {
  const std::lock_guard hold{mutex_};
  const auto found = costs_.find(resource);
  return found == costs_.end() ? 0 : found->second;
}

/// A waiter is ahead of those in its own line on every resource. It is ahead of others only on the
/// one that binds it: while it waits for its own key, they pass it on a limit that they share. And
/// that is sure only among waiters of one priority, and without a fair order.
template <class Change>
void forecast::for_each_tally(const waiter& counted, const Change& change) {
  const std::uint64_t line = line_of(span_of(counted.claims), counted.flow());
  for (std::size_t i = 0; i < counted.claims.size(); ++i) {
    const claim& each = counted.claims[i];
    if (counted.takes_receipt && !each.is_firm) continue;  // it may all be refunded
    change(within_line(resource_of(each), line), each.cost);
    if (i == counted.binding_index && !is_fair_) change(at_its_priority(each), each.cost);
  }
}

void forecast::add(waiter& entrant, std::size_t binding_index) {
  entrant.is_counted = true;
  entrant.binding_index = static_cast<std::uint32_t>(binding_index);
  for_each_tally(entrant, [this](std::uint64_t id, std::uint64_t cost) {
    tally& ahead = tallies_[id];
    ahead = {{ahead.calls.total + cost, std::gcd(ahead.calls.grain, cost)}, ahead.waiters + 1};
  });
}

void forecast::remove(waiter& leaver) {
  if (!leaver.is_counted) return;
  leaver.is_counted = false;
  for_each_tally(leaver, [this](std::uint64_t id, std::uint64_t cost) {
    const auto ahead = tallies_.find(id);
    ahead->second.calls.total -= cost;
    if (--ahead->second.waiters == 0) tallies_.erase(ahead);
  });
}

forecast::outlook forecast::for_newcomer(std::span<const claim> claims, std::uint64_t flow,
                                         std::span<decision> answers, instant deadline,
                                         instant now) const {
  outlook all{.turn = now};
  const std::uint64_t line = line_of(claims, flow);
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const series in_line = tally_of(within_line(resource_of(claims[i]), line));
    const series ahead = std::ranges::max(bound_by(claims[i]), in_line, {}, &series::total);
    const instant turn = turn_of(claims[i], ahead, answers[i], deadline, now, all);
    if (turn <= all.turn) continue;
    all.turn = turn;
    all.binding_index = i;
  }
  return all;
}

forecast::outlook forecast::foresee(std::span<const claim> claims, std::uint64_t flow,
                                    std::span<decision> answers, instant now) const {
  const boost::container::small_vector<decision, 2> given(answers.begin(), answers.end());
  outlook all = for_newcomer(claims, flow, answers, instant::max(), now);
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (i == all.binding_index || answers[i]) continue;
    answers[i] = given[i];
    turn_of(claims[i], bound_by(claims[i]), answers[i], instant::max(), now, all);
  }
  return all;
}

instant forecast::for_head(std::span<const claim> claims, std::span<decision> answers,
                           instant now) const {
  outlook all{.turn = now};
  for (std::size_t i = 0; i < claims.size(); ++i) {
    all.turn = std::max(all.turn, turn_of(claims[i], {0, 0}, answers[i], instant::max(), now, all));
  }
  return all.turn;
}

series forecast::tally_of(std::uint64_t id) const {
  const auto found = tallies_.find(id);
  return found == tallies_.end() ? series{0, 0} : found->second.calls;
}

series forecast::bound_by(const claim& wanted) const { return tally_of(at_its_priority(wanted)); }

instant forecast::turn_of(const claim& wanted, series ahead, decision& answer, instant deadline,
                          instant now, outlook& all) const {
  const any_policy policy = policy_of(wanted);
  const store_view* const view = turns_->view_of(wanted);
  const auto answer_alone = [&] {
    claim own = wanted;
    wanted.limit->ask_now(own, intent::peek, now, answer);
    return answer.counts_places() && !answer.held() ? now : later_by(now, answer.retry_after());
  };
  if (wanted.cost > policy.largest_cost()) {
    answer = policy.visit([&](const auto& kind) { return kind.check({}, {}, wanted.cost); });
    return instant::max();
  }
  if (view != nullptr && view->held_until() > now) {
    answer = as_decision(policy, sighting::rested(policy, now), now, now)
                 .refused_for(view->held_until() - now, decision::cause::hold);
  }
  // Those ahead tell nothing of when a place comes free, or of what follows a hold.
  if (policy.is_unlimited() || wanted.cost == 0 || policy.counts_places() || answer.held()) {
    return answer_alone();
  }
  const wide refundable = estimates_.on(resource_of(wanted));
  const series calls{excess(ahead.total + wanted.cost, refundable),
                     refundable > 0 ? 1 : std::gcd(ahead.grain, wanted.cost)};

  claim probe = wanted;
  probe.cost = telling_cost(policy, calls);
  std::optional<sighting> seen;
  if (decision peeked; wanted.limit->ask_now(probe, intent::peek, now, peeked)) {
    if (peeked.reason() == decision::cause::carried_use) all.is_provisional = true;
    if (peeked.reason() != decision::cause::policy) return answer_alone();
    seen = sighting::of(peeked, probe.cost, policy, now);
  } else if (view != nullptr && view->seen()) {
    seen = view->seen();
  } else if (!answer.unlimited() && answer.reason() == decision::cause::policy) {
    seen = sighting::of(answer, wanted.cost, policy, now);
  }
  const sighting state = seen.value_or(sighting::rested(policy, now));
  const instant turn = earliest_turn(policy, state, calls, now);
  if (seen || turn > now) answer = as_decision(policy, state, turn, now);

  if (wanted.limit->remote() != nullptr && view != nullptr && policy.get_if<sliding_log>()) {
    note_doubt(probe, calls, *view, seen, deadline, now, all);
  }
  return turn;
}

}  // namespace dripgate::detail
