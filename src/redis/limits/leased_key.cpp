#include "redis/limits/leased_key.hpp"

#include <bit>

namespace dripgate::redis::detail {
namespace {

using dripgate::detail::excess;
using dripgate::detail::later_by;
using dripgate::detail::low_half;
using dripgate::detail::ticks;
using dripgate::detail::wide;
using std::chrono::nanoseconds;

// Near its limit, a key risks one unit in a lease for so many that it has used. So at most about
// 2% of its allowance lies unused, however its calls come.
constexpr std::uint64_t use_for_each_risked = 50;

// A bucket that fills between clumps of calls has no units to spare, though it is often full.
constexpr int terms_near_limit = 40;

// Costs that vary leave remainders, each of which keeps a lease until its end.
constexpr std::size_t most_leases = 16;

bool is_bucket(const any_policy& policy) { return policy.get_if<token_bucket>() != nullptr; }

/// `amount`, times `part` over `whole`.
std::uint64_t scaled(std::uint64_t amount, std::uint64_t part, std::uint64_t whole) {
  return low_half(std::min<wide>(dripgate::detail::times(amount, part) / whole, max_count));
}

std::uint64_t refilled_in(nanoseconds span, const any_policy& policy) {
  return scaled(policy.count(), ticks(span), ticks(policy.period()));
}

/// Half of the limit stays in the store, for the calls that no lease covers.
std::uint64_t share_for_leases(const lease_context& context) {
  return context.policy.largest_cost() / 2 / context.processes;
}

nanoseconds until_window_ends(const any_policy& policy, instant at) {
  return policy.visit([at]<class Kind>(const Kind& kind) {
    if constexpr (std::same_as<Kind, sliding_window>) {
      return kind.window_of(at) + kind.period() - at;
    } else if constexpr (requires { kind.length_from(at); }) {
      return kind.window_of(at) + kind.length_from(kind.window_of(at)) - at;
    } else {
      return nanoseconds::max();
    }
  });
}

/// How long a drained key is left to gather units. A bucket loses none until it is full, but in a
/// window each unit then comes back that much later.
nanoseconds time_to_gather(const any_policy& policy, nanoseconds term) {
  const std::uint64_t parts = is_bucket(policy) ? 8 : 100;
  const wide span = dripgate::detail::times(policy.largest_cost(), ticks(policy.period())) /
                    policy.count() / parts;
  return nanoseconds{low_half(std::min<wide>(span, ticks(term / 5)))};
}

/// If not, leases would only keep a few units from the calls that go to the store.
bool is_worth_gathering(std::uint64_t cost, const any_policy& policy, nanoseconds term) {
  return refilled_in(time_to_gather(policy, term), policy) / 8 >= cost;
}

}  // namespace

void leased_key::start_counting_anew(instant now) {
  const bool follows = now - counted_since_ < 2 * term_;
  used_before_ = follows ? used_ : 0;
  used_ = 0;
  counted_since_ = follows ? counted_since_ + term_ : now;
  credit_ = std::min(credit_, use_for_each_risked * max_count);
}

/// In the last term, estimated as a sliding window does.
std::uint64_t leased_key::recent_use(instant now) const {
  const auto fading = [this, now](std::uint64_t units, instant gone_at) {
    return scaled(units, ticks(std::clamp(gone_at - now, nanoseconds{}, term_)), ticks(term_));
  };
  return fading(used_before_, counted_since_ + term_) + fading(used_, counted_since_ + 2 * term_);
}

decision leased_key::amend(const decision& answer, const any_policy& policy, instant now) {
  drop_lost(now);
  note_room(answer.remaining() + held_, policy, now);
  if (answer) {
    room_ = answer.remaining();
    return answer.with_remaining(room_ + held_, {});
  }
  // A renewal that follows this call will find the store drained, too.
  const bool will_gather = renewal_ && is_worth_gathering(usual_cost_, policy, term_);
  const instant until =
      will_gather ? renewal_->asked_at + time_to_gather(policy, term_) : refuses_until_;
  if (until - now <= answer.retry_after()) return answer;
  return answer.refused_for(until - now).with_remaining(answer.remaining(), {});
}

bool leased_key::put_back(const claim& charged, std::uint64_t units, instant now) {
  for (lease& each : leases_) {
    if (each.charged_at != charged.charged_at || each.epoch != charged.epoch || each.ends <= now) {
      continue;
    }
    each.left += units;
    held_ += units;
    used_ = excess(used_, units);
    credit_ = excess(credit_, units);
    return true;
  }
  return false;
}

void leased_key::note_room(std::uint64_t room, const any_policy& policy, instant now) {
  if (room >= policy.largest_cost() / (is_bucket(policy) ? 2 : 4)) return;
  near_limit_until_ = now + (terms_near_limit * term_);
}

/// While the store has plenty of room, unused units harm no one: a window's go back, and a
/// bucket's are at most what it refills in a term.
std::uint64_t leased_key::most_to_hold(std::uint64_t cost, const lease_context& context,
                                       instant now) const {
  const any_policy& policy = context.policy;
  const std::uint64_t use = recent_use(now) + cost;
  // Giving back costs the store a call, so a window's lease is one that is likely to be used up.
  const std::uint64_t likely_use = excess(use - (use / 4), 2 * cost);
  const std::uint64_t earned = credit_ / use_for_each_risked;
  if (now < near_limit_until_) return std::min(likely_use, earned);
  if (!is_bucket(policy)) return likely_use;
  return std::min(use, earned + (refilled_in(term_, policy) / context.processes));
}

std::optional<lease_order> leased_key::begin_renewal(std::uint64_t cost,
                                                     const lease_context& context, instant now) {
  const bool is_due = runs_low(now) || (may_renew(now) && covering(cost, now) == nullptr);
  if (!is_due) return std::nullopt;
  drop_lost(now);
  take_out([](const lease& each) { return each.left == 0; });
  const std::uint64_t share = share_for_leases(context);
  credit_ = std::min(credit_, use_for_each_risked * share);
  const std::uint64_t most = std::min(most_to_hold(cost, context, now), share);
  std::uint64_t units = std::min(excess(most, std::min(held_, low_mark_)), excess(share, held_));
  // A large order is granted in large pieces, of which a drained store might have none.
  if (now < rests_at_) {
    units = std::min(units, std::max(cost * lease_order::most_times, room_ + (2 * granted_)));
  }
  low_mark_ = 0;
  renew_at_ = instant::max();
  // A small quota, as for logins, is better served by exact answers.
  const bool is_too_small = gives_back(context.policy) && share < 4 * cost;
  if (units < cost || is_too_small || leases_.size() == most_leases ||
      context.round_trip > term_ / 2) {
    return std::nullopt;
  }

  const nanoseconds for_an_answer = (2 * context.round_trip) + (term_ / 50);
  const nanoseconds lead = std::clamp(for_an_answer, term_ / 8, term_ / 2);
  const std::uint64_t used_meanwhile = scaled(recent_use(now), ticks(lead), ticks(term_));
  if (used_meanwhile >= cost) {
    low_mark_ = std::min(used_meanwhile, most / 2);
    renew_at_ = now + term_ - lead;
  }
  // The rest of a flood need not go to a drained store, if this order takes all that it gains.
  const bool takes_all = units >= refilled_in(for_an_answer, context.policy);
  const bool is_drained = refuses_until_ != instant{} && now - refuses_until_ < term_ / 5;
  if (takes_all && is_drained) refuses_until_ = now + std::min(for_an_answer, term_ / 4);

  usual_cost_ = cost;
  const std::uint64_t piece =
      cost * std::bit_ceil((units / cost + lease_order::most_times - 1) / lease_order::most_times);
  renewal_ = {now, {piece, units / piece}};
  return renewal_->order;
}

std::optional<instant> leased_key::end_renewal(const claim& paid, std::uint64_t times,
                                               const decision& last, const any_policy& policy,
                                               instant now) {
  const renewal asked = *std::exchange(renewal_, std::nullopt);
  // The store decided after it was asked, so this errs early.
  const instant ends = asked.asked_at + std::min(term_, until_window_ends(policy, paid.charged_at));
  granted_ = times * paid.cost;
  if (granted_ > 0) {
    leases_.push_back({granted_, ends, paid.charged_at, paid.epoch, gives_back(policy),
                       dripgate::detail::packed_policy{policy}});
    held_ += granted_;
  }
  count_ = last.count();
  period_ = last.period();
  refill_count_ = last.refill_count();
  room_ = last.remaining();
  note_room(room_ + granted_, policy, now);
  rests_at_ = later_by(now, last.reset_after());
  fits_at_ = refuses_until_ = {};
  if (asked.is_void || last.held()) {
    end();
    next_renewal_ = now + (term_ / 4);
  } else if (!last && !is_worth_gathering(usual_cost_, policy, term_)) {
    pause_renewals(now);
  } else if (!last) {
    const nanoseconds wait = paid.cost == usual_cost_ ? last.retry_after() : nanoseconds{};
    fits_at_ = later_by(now, wait);
    reason_ = wait < last.retry_after() - long_wait ? decision::cause::lease : last.reason();
    next_renewal_ = refuses_until_ =
        asked.asked_at + std::max(time_to_gather(policy, term_), std::min(wait, term_ / 4));
  }
  if (granted_ == 0 || !gives_back(policy)) return std::nullopt;
  return leases_.back().ends;
}

void leased_key::fail_renewal(instant now) {
  renewal_.reset();
  refuses_until_ = {};
  pause_renewals(now);
}

void leased_key::end() {
  for (lease& each : leases_) each.ends = {};
  if (renewal_) renewal_->is_void = true;
  rests_at_ = fits_at_ = refuses_until_ = next_renewal_ = {};
}

template <class Predicate>
leased_key::leases leased_key::take_out(const Predicate& is_taken) {
  leases unused;
  for (auto each = leases_.begin(); each != leases_.end();) {
    if (!is_taken(*each)) {
      ++each;
      continue;
    }
    held_ -= each->left;
    credit_ = excess(credit_, use_for_each_risked * each->left);
    if (each->left > 0 && each->goes_back) unused.push_back(*each);
    each = leases_.erase(each);
  }
  return unused;
}

void leased_key::drop_lost(instant now) {
  take_out([now](const lease& each) { return each.ends <= now && !each.goes_back; });
}

leased_key::leases leased_key::take_unused(instant now) {
  return take_out([now](const lease& each) { return each.ends <= now; });
}

bool leased_key::is_idle(instant now) const {
  const auto matters = [now](const lease& each) {
    return each.left > 0 && (each.goes_back || each.ends > now);
  };
  return !renewal_ && now >= near_limit_until_ && now - counted_since_ >= 2 * term_ &&
         std::ranges::none_of(leases_, matters);
}

}  // namespace dripgate::redis::detail
