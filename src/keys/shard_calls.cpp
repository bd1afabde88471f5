// Decides any call on a shard: finds what its key has used, under whichever policy, and writes the
// charge back.
#include <dripgate/all_or_nothing.hpp>
#include <dripgate/detail/steps.hpp>

#include "keys/side_tables.hpp"

namespace dripgate::detail {

using std::chrono::nanoseconds;

/// One call, by a policy of this kind. A flood on a full table comes this way, so the usual steps
/// are inlined.
template <pure_policy Kind>
class key_shard::call {
 public:
  [[gnu::always_inline]] call(key_shard& shard, const Kind& policy, const claim& wanted,
                              instant now)
      : shard_{shard},
        side_{*shard.side_},
        policy_{policy},
        brought_{wanted.brought},
        key_{wanted.key.low},
        now_{now},
        slot_{shard.table<Kind>().find(key_)} {
    if (slot_ != nullptr && shape::of(shard_.writer_of(*slot_)) == shape::of(policy_)) {
      is_own_shape_ = true;
    } else {
      start_afresh();
    }
    if constexpr (rate_policy<Kind>) {
      const carried_use* const noted = shard_.has_notes_ ? side_.carried.find(key_, now_) : nullptr;
      if (noted != nullptr) carried_ = *noted;
      if (!is_own_shape_ && has_slot_) carry_other_shape();
    }
  }

  [[gnu::always_inline]] lack ask(claim& wanted, intent purpose, decision& answer) {
    auto&& state = open();
    const std::uint64_t asked_cost = wanted.cost;
    const instant asked_end = wanted.charged_at;
    if (carried_) {
      if (!fits_beside_carried(state, wanted, purpose, answer)) return lack::nothing;
      if (may_charge(purpose) && purpose != intent::charge) purpose = intent::acquire;
    }
    // A log is changed in place, so nothing may fail afterwards.
    const bool may_write = may_charge(purpose);
    const std::optional<policy_id> id = may_write && is_own_shape_ ? own_id() : std::nullopt;
    lack lacking = may_write && is_own_shape_ && !id ? lack::policy_id : lack::nothing;
    if (lacking == lack::nothing) {
      answer = answer_claim(policy_, state, now_, side_.epochs.current(), wanted, purpose);
      const bool has_changed =
          wanted.cost > 0 || (purpose == intent::set_remaining && is_own_shape_);
      if (may_write && answer && has_changed) lacking = write(state, id ? id : own_id());
    }
    if (lacking != lack::nothing) {
      wanted.cost = asked_cost;  // for the next attempt
      wanted.charged_at = asked_end;
      return lacking;
    }
    if (carried_ && answer) answer = beside_carried(answer);
    if (!answer && is_own_shape_) apply_writers_rate(answer, wanted.cost);
    return lack::nothing;
  }

  /// A refund goes only to the state that was charged, and so never lowers a floor.
  lack settle(const claim& charged, std::uint64_t actual) {
    if (actual < charged.cost && !is_own_shape_) return lack::nothing;
    bool is_same = !rate_policy<Kind> || side_.epochs.lasts(key_, charged.epoch, now_);
    if (std::same_as<Kind, token_bucket> && is_own_shape_) {
      is_same = is_same && shard_.writer_of(*slot_) == policy_;  // or it came back at another rate
    }
    const std::optional correction = settlement_of(charged, actual, is_same, now_);
    if (!correction) return lack::nothing;
    auto&& state = open();
    if (actual < charged.cost) {  // which needs no room, and so cannot fail
      const policy_id id = slot_->writer();
      policy_.settle(state, now_, *correction);
      slot_->stamp(policy_, id, state, now_);
      if (!rate_policy<Kind> && policy_.rested(state, now_)) {  // or it would wait for a sweep
        shard_.table<Kind>().erase(key_);
        shard_.commons_->give_back_slots(1);
      }
      return lack::nothing;
    }
    const std::optional id = own_id();
    if (id) policy_.settle(state, now_, *correction);
    return write(state, id);
  }

 private:
  [[gnu::always_inline]] decltype(auto) open() {
    return is_own_shape_ ? read_state(policy_, shard_.writer_of(*slot_), *slot_, now_)
                         : fresh_.open(policy_);
  }

  [[gnu::always_inline]] void start_afresh() {
    // The key may have been dropped as rested at a later instant than this reading.
    now_ = std::max(now_, shard_.reclaimed_at_);
    auto&& state = fresh_.open(policy_);
    if constexpr (std::same_as<Kind, sliding_log>) state.draw_on(shard_.commons_->logs());
    has_slot_ = slot_ != nullptr;
    kinds::each([&]<class Other>() {
      if (std::same_as<Other, Kind> || shard_.table<Other>().occupied() == 0) return;
      has_slot_ = has_slot_ || shard_.table<Other>().find(key_) != nullptr;
    });
    if constexpr (rate_policy<Kind>) {
      if (side_.floors.empty()) return;
      side_.floors.start(policy_, state, !has_slot_, now_);
      if (!policy_.rested(state, now_)) {
        fresh_.stamp(policy_, own_policy, state, now_);
      } else if (side_.floors.drop_rested(now_)) {
        shard_.reclaimed_at_ = now_;
      }
    }
  }

  [[gnu::noinline]] void carry_other_shape() {
    kinds::each([&]<class Other>() {
      if constexpr (rate_policy<Other>) {
        if (const kept_state<Other>* const kept = shard_.table<Other>().find(key_)) {
          if (!carried_) carried_.emplace();
          carried_->add(shard_.writer_of(*kept), *kept, now_);
        }
      }
    });
    if (carried_->until <= now_) carried_.reset();
  }

  /// Also works out a cost that depends on the room.
  [[gnu::noinline]] bool fits_beside_carried(const typename Kind::state& state, claim& asked,
                                             intent purpose, decision& refusal) const {
    const carried_use::reader seer{policy_};
    const std::uint64_t carried = carried_->units_for(seer, now_);
    const std::uint64_t room = policy_.check(state, now_, 0).remaining();
    asked.cost = cost_within(excess(room, carried), asked, purpose);
    if (purpose == intent::charge || asked.cost <= excess(room, carried)) return true;
    refusal = policy_.check(state, now_, asked.cost);
    if (carried > 0 && !refusal.never()) {
      const std::uint64_t needed = std::min(asked.cost + carried - room, carried);
      refusal = refusal.refused_for(carried_->time_to_lose(needed, seer, now_),
                                    decision::cause::carried_use);
    }
    refusal = refusal.with_remaining(excess(room, carried), time_to_rest(seer));
    return false;
  }

  [[gnu::noinline]] decision beside_carried(const decision& admission) const {
    const carried_use::reader seer{policy_};
    const std::uint64_t carried = carried_->units_for(seer, now_);
    if (carried == 0) return admission;
    return admission.with_remaining(excess(admission.remaining(), carried), time_to_rest(seer));
  }

  nanoseconds time_to_rest(const carried_use::reader& seer) const {
    return carried_->time_to_lose(max_uint64, seer, now_);
  }

  /// Until the next write, a faster writer's rate holds, and shortens the wait.
  void apply_writers_rate(decision& refusal, std::uint64_t cost) const {
    if constexpr (std::same_as<Kind, token_bucket>) {
      const Kind writer = shard_.writer_of(*slot_);
      if (writer.is_faster_than(policy_) && !refusal.never()) {
        const Kind faster{unchecked{}, writer.count(), ticks(writer.period()), policy_.burst()};
        const decision sooner = faster.check(slot_->open(writer), now_, cost);
        const decision bare = decision::raw{.count = policy_.count(), .period = policy_.period()};
        refusal = bare.refused_for(sooner.retry_after(), decision::cause::carried_use)
                      .with_remaining(refusal.remaining(), sooner.reset_after());
      }
    }
  }

  [[gnu::always_inline]] lack write(typename Kind::state& state, std::optional<policy_id> id) {
    if (!id) return lack::policy_id;
    if (!is_own_shape_) {
      if (const lack lacking = take_slot(); lacking != lack::nothing) return lacking;
    }
    slot_->stamp(policy_, *id, state, now_);
    return lack::nothing;
  }

  [[gnu::always_inline]] std::optional<policy_id> own_id() const {
    if (!brought_) return own_policy;
    policy_registry& policies = shard_.commons_->policies();
    const policy_id last = slot_ != nullptr ? slot_->writer() : own_policy;
    return last != own_policy && policies[last] == brought_ ? last : policies.id_of(brought_);
  }

  [[gnu::always_inline]] lack take_slot() {
    if (has_slot_ && carried_) {
      if (!side_.carried.put(key_, *carried_, now_)) return lack::side_room;
      shard_.has_notes_ = true;
    }
    if (slot_ != nullptr) return lack::nothing;
    if (has_slot_) {
      kinds::each([&]<class Other>() {
        if (shard_.table<Other>().find(key_) != nullptr) shard_.table<Other>().erase(key_);
      });
    }
    slot_ = shard_.insert<Kind>(key_, has_slot_, now_);
    return slot_ != nullptr ? lack::nothing : lack::slot;
  }

  key_shard& shard_;
  side_tables& side_;
  Kind policy_;
  packed_policy brought_;
  fingerprint key_;
  instant now_;
  kept_state<Kind>* slot_;
  bool is_own_shape_ = false;
  bool has_slot_ = true;  // of any kind
  kept_state<Kind> fresh_;
  std::optional<carried_use> carried_;
};

template <pure_policy Kind>
lack key_shard::ask_policy(const Kind& policy, claim& wanted, intent purpose, instant now,
                           decision& answer) {
  if (policy.count() > 0)
    return call<Kind>{*this, policy, wanted, now}.ask(wanted, purpose, answer);
  // It admits everything or nothing, and keeps no state.
  const std::uint64_t cost = cost_within(policy.largest_cost(), wanted, purpose);
  answer = policy.check({}, now, obeys_holds(purpose) ? cost : 0);
  return lack::nothing;
}

lack key_shard::ask(claim& wanted, intent purpose, instant now, decision& answer) {
  if (purpose == intent::acquire && !wanted.is_firm) gave_receipts_ = true;
  if (has_notes_ || purpose >= intent::acquire_or_ban) {
    return ask_beside_hold(wanted, purpose, now, answer);
  }
  const auto decide = [&]<class Kind>(const Kind& policy) {
    const auto step = [&](const Kind& same, auto& state) {
      answer = answer_claim(same, state, now, side_->epochs.current(), wanted, purpose);
      return answer && may_charge(purpose) && (wanted.cost > 0 || purpose == intent::set_remaining);
    };
    const std::uint64_t cost = purpose == intent::acquire ? wanted.cost : 0;
    if (apply_as_usual(wanted.key.low, wanted.brought ? &policy : nullptr, cost, now, step)) {
      return lack::nothing;
    }
    return ask_policy(policy, wanted, purpose, now, answer);
  };
  return wanted.brought ? wanted.brought.unpack().visit(decide) : policy_.visit(decide);
}

lack key_shard::ask_beside_hold(claim& wanted, intent purpose, instant now, decision& answer) {
  const fingerprint key = wanted.key.low;
  const instant asked_end = wanted.charged_at;
  if (purpose == intent::hold || purpose == intent::lift_hold) {
    answer = unlimited_admission;
    if (purpose == intent::hold) return hold(key, asked_end, now);
    side_->holds.erase(key);
    return lack::nothing;
  }
  const auto* const held = obeys_holds(purpose) ? side_->holds.find(key, now) : nullptr;
  instant held_until = held != nullptr ? held->until : instant{};
  if (has_notes_ && side_->holds.empty() && side_->carried.empty()) has_notes_ = false;
  if (held != nullptr) wanted.cost = cost_within(0, wanted, purpose);

  const any_policy policy = wanted.brought ? wanted.brought.unpack() : policy_;
  const lack lacking = policy.visit([&](const auto& kind) {
    return ask_policy(kind, wanted, held != nullptr ? intent::peek : purpose, now, answer);
  });
  if (lacking != lack::nothing) return lacking;

  if (!answer && !answer.never() && held == nullptr && purpose == intent::acquire_or_ban) {
    if (hold(key, asked_end, now) == lack::nothing) {
      held_until = asked_end;
    } else {
      ++overflowed_;
    }
  }
  if (held_until > now) answer = answer.refused_for(held_until - now, decision::cause::hold);
  return lack::nothing;
}

lack key_shard::hold(fingerprint key, instant until, instant now) {
  const auto* const held = side_->holds.find(key, now);
  if (until <= (held != nullptr ? held->until : now)) return lack::nothing;
  if (!side_->holds.put(key, {until}, now)) return lack::side_room;
  has_notes_ = true;
  return lack::nothing;
}

lack key_shard::settle(const claim& charged, std::uint64_t actual, instant now) {
  const auto amend = [&]<class Kind>(const Kind& policy) {
    if (rate_policy<Kind> && policy.count() == 0) return lack::nothing;
    return call<Kind>{*this, policy, charged, now}.settle(charged, actual);
  };
  return charged.brought ? charged.brought.unpack().visit(amend) : policy_.visit(amend);
}

void key_shard::reset(fingerprint key, instant now) {
  side_->carried.erase(key);
  kinds::each([&]<class Kind>() {
    kept_state<Kind>* const kept = rate_policy<Kind> ? table<Kind>().find(key) : nullptr;
    if (kept == nullptr) return;
    const Kind writer = writer_of(*kept);
    auto&& state = kept->open(writer);
    if (writer.rested(state, now)) return;
    if (gave_receipts_) {
      side_->epochs.end_for(key, later_by(now, writer.check(state, now, 0).reset_after()), now);
    }
    if constexpr (std::same_as<Kind, sliding_log>) {
      state = state.empty_like();
    } else {
      state = writer.holding({}, now);
    }
    kept->stamp(writer, kept->writer(), state, now);
  });
}

decision key_shard::refuse_for_room(const packed_policy& brought, instant now) {
  ++overflowed_;
  const any_policy policy = brought ? brought.unpack() : policy_;
  return policy.visit([&](const auto& kind) { return kind.check({}, now, 0); })
      .refused_for(std::chrono::seconds{1}, decision::cause::full_table);
}

}  // namespace dripgate::detail
