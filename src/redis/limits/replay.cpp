#include "redis/limits/replay.hpp"

#include <algorithm>

#include <dripgate/detail/steps.hpp>
#include <dripgate/error.hpp>

#include "redis/limits/shared_limit.hpp"

namespace dripgate::redis::detail {
namespace {

using dripgate::detail::excess;
using dripgate::detail::times;
using dripgate::detail::wide;
using std::chrono::microseconds;

// In place of the number of calls that fit:
constexpr std::uint64_t noted = 253;
constexpr std::uint64_t booked = 254;
constexpr std::uint64_t unreadable = 255;

token_bucket::state read_state(reply_reader& in, const token_bucket& policy) {
  const wide whole = times(in.number(), policy.count() * 1000);
  return {whole + in.number()};
}

sliding_window::state read_state(reply_reader& in, const dripgate::detail::window_quota& policy) {
  const instant start{policy.period() * static_cast<std::int64_t>(in.number())};
  return {start, in.number(), in.number()};
}

fixed_window::state read_state(reply_reader& in, const fixed_window& policy) {
  const sliding_window::state both =
      read_state(in, static_cast<const dripgate::detail::window_quota&>(policy));
  return {both.start, both.current};
}

calendar_quota::state read_state(reply_reader& in, const calendar_quota& /*policy*/) {
  return {instant{std::chrono::days{in.number()}}, in.number()};
}

in_flight::state read_state(reply_reader& in, const in_flight& /*policy*/) { return {in.number()}; }

/// Two entries decide as the whole log would: up to the call that must leave, and the rest.
sliding_log::state read_state(reply_reader& in, const sliding_log& policy) {
  sliding_log::state log;
  for (int entry = 0; entry < 2; ++entry) {
    const std::uint64_t cost = in.number();
    const instant time = in.time();
    if (cost > 0) log.append(time, cost, policy.period());
  }
  return log;
}

/// An admission also tells when an equal call would fit, which spares a waiter the asking.
template <pure_policy Policy>
decision replay_claim(const Policy& policy, typename Policy::state& state, instant now,
                      claim& wanted, intent purpose) {
  const decision answer = dripgate::detail::answer_claim(policy, state, now, 0, wanted, purpose);
  if (!answer || purpose != intent::acquire) return answer;
  return answer.followed_by(policy.check(state, now, wanted.cost));
}

/// An admission tells how long it is until the booked instant.
template <pure_policy Policy>
decision replay_booking(const Policy& policy, typename Policy::state& state, instant now,
                        claim& wanted, bool is_booked) {
  const decision before = policy.check(state, now, wanted.cost);
  const instant turn = is_booked ? now + before.retry_after() : now;
  return dripgate::detail::answer_claim(policy, state, turn, 0, wanted, intent::acquire)
      .followed_by(before);
}

/// What notes.lua adds to a policy's part of the reply.
struct notes {
  static notes read(reply_reader& in) {
    return {in.number(1),
            in.number(),
            in.number(),
            microseconds{in.number()},
            microseconds{in.number()},
            instant{microseconds{in.number()}},
            instant{microseconds{in.number()}}};
  }

  decision amend(decision answer, bool is_allowed, instant now) const {
    const std::uint64_t left = excess(answer.remaining(), carried);
    if (!is_allowed && carried > 0) answer = answer.refused_for(wait, decision::cause::carried_use);
    if (carried > 0) answer = answer.with_remaining(left, rest);
    if (held_until > now) answer = answer.refused_for(held_until - now, decision::cause::hold);
    return answer || answer.held() || answer.never() ? answer : beside_leases(answer, now);
  }

  /// What a lease has left comes back soon after its end, and may be enough. So a long wait is in
  /// doubt until then.
  decision beside_leases(const decision& refusal, instant now) const {
    using namespace std::chrono_literals;
    if (leased_until == instant{} || now >= leased_until + 250ms) return refusal;
    const std::chrono::nanoseconds until_back = std::max(leased_until, now) - now + 10ms;
    if (refusal.retry_after() <= until_back + long_wait) return refusal;
    return decision{decision::raw{.count = refusal.count(), .period = refusal.period()}}
        .refused_for(until_back, decision::cause::lease)
        .with_remaining(refusal.remaining(), refusal.reset_after());
  }

  std::uint64_t allowed;  // how many of the equal calls the policy was asked about
  std::uint64_t cost;     // for a verb whose cost depends on the room
  std::uint64_t carried;
  microseconds wait;  // for the first call that is not allowed
  microseconds rest;
  instant held_until;
  instant leased_until;
};

/// What the script has to say of one claim, for each of some equal calls.
class claim_reply {
 public:
  claim_reply(reply_reader& in, instant now, std::span<call* const> calls, std::size_t index)
      : in_{in}, now_{now}, calls_{calls}, index_{index}, fitting_{in.number(1)} {
    if (fitting_ != noted) return;
    beside_ = notes::read(in);
    fitting_ = in.number(1);
  }

  std::error_code replay(intent purpose) {
    if (fitting_ == unreadable) return errc::store_state_unreadable;
    const call& first = *calls_.front();
    const target& of = first.targets[index_];
    const std::uint64_t admitted = of.policy.visit([&]<class Kind>(const Kind& policy) {
      const bool has_state = of.has_state() && first.keys != scope::notes_only;
      auto state = has_state ? read_state(in_, policy) : typename Kind::state{};
      const std::uint64_t fitted = answer_each(policy, state, purpose);
      if (std::same_as<Kind, in_flight> && has_state) note_places(purpose);
      return fitted;
    });
    if (in_.overran()) return errc::store_failed;
    // Only a state that this script could not have written makes the two disagree.
    const bool agrees = admitted == fitting_ || fitting_ == booked ||
                        first.action == verb::settle ||
                        (beside_ && (beside_->allowed == 0 || beside_->cost == 0));
    return agrees ? std::error_code{} : errc::store_state_unreadable;
  }

 private:
  /// Gives how many the policy admitted.
  template <pure_policy Policy>
  std::uint64_t answer_each(const Policy& policy, typename Policy::state& state, intent purpose) {
    std::uint64_t admitted = 0;
    for (std::uint64_t position = 0; call* const each : calls_) {
      // A renewal stands for several equal calls, and keeps the last answer.
      for (std::uint64_t tried = 0; tried < each->times() && each->granted_times == tried;
           ++tried) {
        const bool is_allowed = !beside_ || position++ < beside_->allowed;
        admitted += answer_one(policy, state, *each, is_allowed, purpose) ? 1U : 0U;
        if (each->is_renewal() && purpose == intent::acquire) each->granted_times = admitted;
      }
    }
    return admitted;
  }

  /// Says whether the policy admitted it.
  template <pure_policy Policy>
  bool answer_one(const Policy& policy, typename Policy::state& state, call& asked, bool is_allowed,
                  intent purpose) {
    claim joint = asked.claims[index_];
    joint.cost = joint_cost(asked, index_);
    if (beside_ && policy.count() > 0 &&
        (asked.action == verb::up_to || asked.action == verb::lower)) {
      joint.cost = asked.claims[index_].cost = beside_->cost;
    }
    const decision answer =
        asked.action == verb::book && is_allowed
            ? replay_booking(policy, state, now_, joint, fitting_ == booked)
            : replay_claim(policy, state, now_, joint, is_allowed ? purpose : intent::peek);
    asked.answers[index_] = beside_ ? beside_->amend(answer, is_allowed, now_) : answer;
    asked.claims[index_].charged_at = joint.charged_at;
    return is_allowed && (answer || answer.never());  // a cost that can never fit was sent as zero
  }

  /// Places for a call that has already ended are heard of but not held, and so are freed.
  void note_places(intent purpose) {
    const std::uint64_t holder = in_.number(6);
    const std::uint64_t total = in_.number();
    place_book& places = calls_.front()->targets[index_].limit->places();
    const key_digest key = calls_.front()->claims[index_].key;
    std::uint64_t given = 0;
    for (const call* const each : calls_) {
      if (purpose != intent::acquire || !each->answers[index_]) continue;
      given += joint_cost(*each, index_);
      if (!each->done) places.take(key, joint_cost(*each, index_));
    }
    places.note_reply(key, holder, total, given);
  }

  reply_reader& in_;
  instant now_;
  std::span<call* const> calls_;
  std::size_t index_;
  std::uint64_t fitting_;
  std::optional<notes> beside_;
};

}  // namespace

std::error_code replay(reply_reader& in, instant now, std::span<call* const> calls) {
  call& first = *calls.front();
  if (first.action == verb::charge || first.action >= verb::reset) {
    return in.number(1) == unreadable ? errc::store_state_unreadable : std::error_code{};
  }
  const few<std::size_t> sent = sent_claims(first);
  const auto pass = [&](reply_reader& from, intent purpose) {
    std::error_code error;
    for (const std::size_t index : sent) {
      const std::error_code fault = claim_reply{from, now, calls, index}.replay(purpose);
      if (fault) error = fault;
    }
    return error;
  };

  bool charged = (first.charges() || first.action == verb::lower) && sent_verb(first) != verb::peek;
  if (charged && sent.size() > 1) {
    reply_reader ahead = in;
    charged = !pass(ahead, intent::peek) && std::ranges::all_of(sent, [&](std::size_t index) {
      return static_cast<bool>(first.answers[index]);
    });
  }
  const std::error_code error = pass(in, charged ? intent::acquire : intent::peek);
  for (std::size_t i = 0; i < first.claims.size(); ++i) {
    if (!first.targets[i].is_sent) continue;
    first.answers[i] = first.answers[first_twin(first, i)];
    first.claims[i].charged_at = first.claims[first_twin(first, i)].charged_at;
  }
  return error;
}

}  // namespace dripgate::redis::detail
