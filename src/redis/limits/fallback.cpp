#include "redis/limits/fallback.hpp"

#include <algorithm>

#include "redis/limits/shared_limit.hpp"

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;

// Marks, in the epoch, a claim that the store did not charge.
constexpr std::uint32_t charged_on_share = shared_limit::epochs_end;
constexpr std::uint32_t not_charged = ~0U;

std::uint64_t at_least_one(std::uint64_t processes) {
  return std::max<std::uint64_t>(processes, 1);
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
    answered.targets[i].limit->own_share().saw(answered.claims[i].key, answered.answers[i],
                                               at_least_one(processes));
  }
}

bool fallback::stand_in(call& failed, std::uint64_t processes) const {
  if (failed.action == verb::settle && mode_ == on_error::local) keep_debt(failed, processes);
  if (!failed.decides() || !can_decide(processes)) return false;
  if (mode_ == on_error::local) {
    decide_on_share(failed, processes);
  } else {
    failed.answer_without_state();
    for (claim& each : failed.claims) each.epoch = not_charged;
  }
  return true;
}

bool fallback::settle(shared_limit& limit, const claim& charged, std::uint64_t actual,
                      std::uint64_t processes) {
  if ((charged.epoch & charged_on_share) == 0) return false;
  if (charged.epoch == not_charged) return true;
  claim local = limit.own_share().claim_like(charged, processes);
  local.charged_at = charged.charged_at;
  local.epoch = charged.epoch & ~charged_on_share;
  local.limit->settle(local, actual);
  return true;
}

void fallback::decide_on_share(call& failed, std::uint64_t processes) {
  few<claim> local;
  for (std::size_t i = 0; i < failed.claims.size(); ++i) {
    local.push_back(failed.targets[i].limit->own_share().claim_like(failed.claims[i], processes));
  }
  const bool acquires = failed.charges();
  std::ignore =
      ask_all(span_of(local), span_of(failed.answers), acquires ? intent::acquire : intent::peek);
  const bool was_charged = acquires && all_admit(span_of(failed.answers));
  for (std::size_t i = 0; i < local.size(); ++i) {
    if (was_charged) failed.targets[i].limit->own_share().note_admitted(failed.claims[i]);
    failed.claims[i].charged_at = local[i].charged_at;
    failed.claims[i].epoch = local[i].epoch | charged_on_share;
    // A cost too large for a share may fit again once the store is back.
    const any_policy& policy = failed.targets[i].policy;
    if (failed.answers[i].never() && local[i].cost <= policy.largest_cost()) {
      failed.answers[i] =
          decision{decision::raw{.count = policy.count(), .period = policy.period()}}.refused_for(
              1s);
    }
  }
}

/// A refund is lost with its call, but a debt still holds this process back.
void fallback::keep_debt(const call& failed, std::uint64_t processes) const {
  const claim& charged = failed.claims.front();
  claim debt =
      failed.targets.front().limit->own_share().claim_like(charged, at_least_one(processes));
  debt.cost = 0;
  debt.charged_at = clock_.now();
  debt.limit->settle(debt, dripgate::detail::excess(failed.actual, charged.cost));
}

}  // namespace dripgate::redis::detail
