#include "redis/limits/fallback.hpp"

#include <algorithm>

#include <dripgate/detail/steps.hpp>

#include "redis/limits/shared_limit.hpp"

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;

// Marks, in the epoch, a claim that the store did not charge.
constexpr std::uint32_t charged_on_share = dripgate::detail::epochs::end;
constexpr std::uint32_t not_charged = ~0U;

std::uint64_t at_least_one(std::uint64_t processes) {
  return std::max<std::uint64_t>(processes, 1);
}

void take_places(const call& admitted) {
  for (std::size_t i = 0; i < admitted.claims.size(); ++i) {
    const target& each = admitted.targets[i];
    if (!each.policy.counts_places()) continue;
    each.limit->places().take(admitted.claims[i].key, admitted.claims[i].cost);
  }
}

/// The share counts what this process holds, whether the store gave it or not.
decision check_places(const call& failed, std::size_t index, std::uint64_t processes) {
  const target& of = failed.targets[index];
  const claim& own = failed.claims[index];
  const std::uint64_t cost = dripgate::detail::cost_with_twins(own, span_of(failed.claims));
  const in_flight own_part = *share_of(of.policy, processes).get_if<in_flight>();
  return own_part.check({of.limit->places().account_of(own.key).held}, {}, cost);
}

}  // namespace

bool is_outage(std::error_code error) {
  return error == errc::store_unreachable || error == errc::store_timed_out ||
         error == errc::store_login_rejected || error == errc::store_failed;
}

bool fallback::can_decide(std::uint64_t processes) const {
  return mode_ == on_error::allow || (mode_ == on_error::local && processes > 0);
}

void fallback::saw(const call& answered, std::uint64_t processes) const {
  for (std::size_t i = 0; mode_ == on_error::local && i < answered.claims.size(); ++i) {
    if (answered.targets[i].is_leased) continue;
    answered.targets[i].limit->own_share().saw(answered.claims[i], answered.answers[i],
                                               at_least_one(processes));
  }
}

void fallback::follow(const call& done) const {
  const bool is_of_hold = done.action == verb::hold || done.action == verb::lift_hold;
  if (mode_ != on_error::local || !is_of_hold) return;
  done.targets.front().limit->own_share().note_hold(
      done.claims.front().key,
      done.action == verb::hold ? done.claims.front().charged_at : instant{});
}

bool fallback::stand_in(call& failed, std::uint64_t processes) const {
  if (!failed.decides()) {
    if (mode_ == on_error::local) keep_on_share(failed, processes);
    return false;
  }
  // The store was asked about an unlimited key only in case it is held.
  const bool is_unlimited = std::ranges::none_of(failed.targets, &target::has_state);
  if (!can_decide(processes) && !is_unlimited) return false;
  if (mode_ == on_error::local) {
    decide_on_share(failed, at_least_one(processes));
  } else {
    failed.answer_without_state();
    for (claim& each : failed.claims) each.epoch = not_charged;
  }
  if (failed.is_charged()) take_places(failed);
  return true;
}

bool fallback::settle(shared_limit& limit, const claim& charged, std::uint64_t actual,
                      std::uint64_t processes) {
  if ((charged.epoch & charged_on_share) == 0) return false;
  if (charged.epoch == not_charged) return true;
  claim local = limit.own_share().claim_like(charged, at_least_one(processes));
  local.epoch = charged.epoch & ~charged_on_share;
  local.limit->settle(local, actual);
  return true;
}

void fallback::decide_on_share(call& failed, std::uint64_t processes) {
  few<claim> local;
  few<decision> of_places(failed.claims.size(), unlimited_admission);
  for (std::size_t i = 0; i < failed.claims.size(); ++i) {
    local.push_back(failed.targets[i].limit->own_share().claim_like(failed.claims[i], processes));
    if (!failed.targets[i].policy.counts_places()) continue;
    of_places[i] = check_places(failed, i, processes);
    local[i].cost = 0;  // which still meets a hold
  }
  const intent purpose = all_admit(span_of(of_places)) ? intent_for(failed.action) : intent::peek;
  ask_now(span_of(local), span_of(failed.answers), purpose);
  const bool was_charged = is_a_call(purpose) && all_admit(span_of(failed.answers));
  for (std::size_t i = 0; i < local.size(); ++i) {
    if (failed.targets[i].policy.counts_places()) {
      if (failed.answers[i]) failed.answers[i] = of_places[i];
    } else {
      if (was_charged)
        failed.targets[i].limit->own_share().note_admitted(local[i], failed.claims[i].key);
      failed.claims[i].cost = local[i].cost;
    }
    failed.claims[i].charged_at = local[i].charged_at;
    failed.claims[i].epoch = local[i].epoch | charged_on_share;
    // A cost too large for a share may fit again once the store is back.
    const any_policy& policy = failed.targets[i].policy;
    if (failed.answers[i].never() && failed.claims[i].cost <= policy.largest_cost()) {
      failed.answers[i] =
          decision{decision::raw{.count = policy.count(), .period = policy.period()}}.refused_for(
              1s);
    }
  }
}

/// A refund is lost with its call, but a debt or a hold still holds this process back.
void fallback::keep_on_share(const call& failed, std::uint64_t processes) const {
  const target& of = failed.targets.front();
  if (failed.action == verb::hold) return follow(failed);
  if (failed.action > verb::lower || of.policy.counts_places()) return;
  claim local = of.limit->own_share().claim_like(failed.claims.front(), at_least_one(processes));
  if (failed.action == verb::settle)
    local.cost = dripgate::detail::excess(failed.actual, local.cost);
  if (failed.action == verb::lower) local.cost /= at_least_one(processes);
  decision ignored;
  local.limit->ask_now(local, failed.action == verb::lower ? intent::lower : intent::charge,
                       std::nullopt, ignored);
}

}  // namespace dripgate::redis::detail
