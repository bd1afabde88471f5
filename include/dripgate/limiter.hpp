// One limit, for one process.
// Threads: safe from any thread.
#pragma once

#include <concepts>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <variant>

#include <dripgate/detail/atomic_bucket.hpp>
#include <dripgate/detail/atomic_places.hpp>
#include <dripgate/detail/spin_lock.hpp>
#include <dripgate/detail/steps.hpp>
#include <dripgate/gate.hpp>
#include <dripgate/policy/any_policy.hpp>
#include <dripgate/receipt.hpp>

namespace dripgate {

/// Use `try_acquire` to refuse what is over the limit, `peek` to look without taking, and
/// `try_reserve` when the cost is known only afterwards. To wait instead, use a `throttle`.
///
/// It is a template on the kind of policy, which a variable deduces from its argument. For a
/// member, write `limiter<token_bucket>`, or `limiter<>` to hold any kind.
///
/// With a token bucket a call takes no lock, allocates nothing and makes no system call, and a
/// refusal writes nothing. The window policies take a lock.
template <policy_or_any Policy = any_policy>
class alignas(detail::cache_line) limiter final : public gate {
 public:
  /// Starts rested. It cannot be copied or moved.
  explicit limiter(const Policy& policy, clock_ref clock = {})
      : gate{policy, clock, key_use::ignored},
        policy_{policy},
        kept_{detail::visit_kind(policy, rested)} {
    places_.set_count(policy.count());
    open_bucket();
  }

  /// Takes `cost` if it fits now. A refusal takes nothing.
  /// Throws std::invalid_argument for calls in flight, which need `try_reserve`.
  [[gnu::always_inline]] decision try_acquire(units cost = 1)
    requires(!std::same_as<Policy, in_flight>)  // a place needs try_reserve
  {
    const auto step = [this, cost]<class Kind>(const Kind& policy, auto& state, auto /*epoch*/) {
      if constexpr (std::same_as<Kind, in_flight>) detail::throw_place_would_leak();
      return check_and_charge(policy, state, clock().now(), cost);
    };
    if (is_unusual(counting | holding_all)) [[unlikely]] {
      const decision answer = try_acquire_all(claim(cost));
      return decision{answer};  // a copy, as in `apply`
    }
    return apply(step);
  }

  /// Whether `cost` would be admitted. It charges nothing, so `remaining()` still includes it.
  decision peek(units cost = 1) const {
    if (is_for_places() || is_unusual(holding_all)) [[unlikely]] {
      dripgate::claim wanted;
      wanted.cost = cost;
      const decision answer = ask(wanted, intent::peek, std::nullopt);
      return decision{answer};
    }
    return apply([this, cost](const auto& policy, auto& state, std::uint32_t /*epoch*/) {
      return policy.check(state, clock().now(), cost);
    });
  }

  /// Like `try_acquire`, for a cost that the receipt can correct afterwards, or for places in
  /// flight, which it holds until it is dropped.
  [[gnu::always_inline]] receipt try_reserve(units estimate = 1) & {
    if (!is_for_places() || is_unusual(counting | holding_all)) {
      return try_reserve_all(claim(estimate));
    }
    return {claim(estimate), places_.take(estimate)};
  }

  /// A claim on `cost`, for `try_acquire_all` or a throttle. It takes nothing by itself.
  dripgate::claim claim(units cost = 1) & { return make_claim({}, cost); }

  /// As for a `gate`, without a key. Throws like those.
  grant try_acquire_up_to(units most) { return gate::try_acquire_up_to("", most); }
  void charge(units cost) { gate::charge("", cost); }
  void lower_remaining(units most) { gate::lower_remaining("", most); }
  decision try_acquire_or_ban(time_span ban, units cost = 1) {
    return gate::try_acquire_or_ban("", ban, cost);
  }
  void hold_until(instant end) { gate::hold_until("", end); }
  void hold_for(time_span span) { gate::hold_for("", span); }
  void lift_hold() { gate::lift_hold(""); }

  /// What was used stays used, up to the new policy's size, and comes back at the new rate.
  /// Throws std::invalid_argument for a change between a rate and calls in flight.
  void set_policy(const Policy& next) {
    check_same_measure(next);
    if (convert_to(next)) watchers().wake();
  }

  /// The policy in force.
  Policy policy() const {
    const std::lock_guard hold{lock_};
    return policy_;
  }

  // For the library's own parts:

  bool ask_now(dripgate::claim& wanted, intent purpose, std::optional<instant> at,
               decision& answer) override {
    answer = ask(wanted, purpose, at);
    return true;
  }

  void settle(const dripgate::claim& charged, std::uint64_t actual) override {
    if (is_for_places()) return places_.give_back(charged.cost);
    std::ignore = apply([&](const auto& policy, auto& state, std::uint32_t epoch) {
      const instant now = clock().now();
      const auto correction = detail::settlement_of(charged, actual, epoch == charged.epoch, now);
      if (correction) policy.settle(state, now, *correction);
      return decision{};
    });
  }

  policy_change prepare_policy(const any_policy& next) override {
    check_same_measure(next);
    return [this, typed = detail::policy_cast<Policy>(next)] { set_policy(typed); };
  }

 private:
  template <class Kind>
  struct kept {
    Kind policy;
    typename Kind::state state;
  };
  using any_kept = typename detail::per_kind<kept, Policy>::type;

  static constexpr bool may_be_bucket = std::constructible_from<Policy, token_bucket>;
  static constexpr auto rested = []<class Kind>(const Kind& policy) {
    return any_kept{kept<Kind>{policy, {}}};
  };

  key_digest digest(key_view /*key*/) const override { return {}; }
  any_policy do_policy() const override { return policy(); }

  bool is_for_places() const {
    return std::constructible_from<Policy, in_flight> && counts_places();
  }

  [[gnu::always_inline]] decision ask(dripgate::claim& wanted, intent purpose,
                                      std::optional<instant> at) const {
    if (is_unusual(holding_all) || purpose >= intent::acquire_or_ban) [[unlikely]] {
      return ask_beside_hold(wanted, purpose, at ? *at : clock().now());
    }
    return ask_policy(wanted, purpose, at);
  }

  [[gnu::always_inline]] decision ask_policy(dripgate::claim& wanted, intent purpose,
                                             std::optional<instant> at) const {
    if (is_for_places()) {
      return purpose == intent::acquire ? places_.take(wanted.cost) : places_.check(wanted.cost);
    }
    const std::uint64_t asked = wanted.cost;
    return apply([&](const auto& policy, auto& state, std::uint32_t epoch) {
      wanted.cost = asked;  // again, after a lost race
      return detail::answer_claim(policy, state, at ? *at : clock().now(), epoch, wanted, purpose);
    });
  }

  [[gnu::noinline]] decision ask_beside_hold(dripgate::claim& wanted, intent purpose,
                                             instant now) const {
    const std::lock_guard one_at_a_time{hold_lock_};
    const instant asked_end = wanted.charged_at;
    if (purpose == intent::lift_hold) held_until_ = {};
    if (purpose == intent::hold) held_until_ = std::max(held_until_, asked_end);
    note_unusual(holding_all, held_until_ > now);
    if (purpose == intent::hold || purpose == intent::lift_hold) return unlimited_admission;
    if (held_until_ <= now || !obeys_holds(purpose)) {
      const decision answer = ask_policy(wanted, purpose, now);
      const bool bans = purpose == intent::acquire_or_ban && !answer && !answer.never();
      if (!bans || asked_end <= now) return answer;
      held_until_ = asked_end;
      note_unusual(holding_all, true);
    }
    wanted.cost = detail::cost_within(0, wanted, purpose);
    return ask_policy(wanted, intent::peek, now)
        .refused_for(held_until_ - now, decision::cause::hold);
  }

  /// Says whether that was a change.
  bool convert_to(const Policy& next) {
    const std::lock_guard hold{lock_};
    if (std::exchange(policy_, next) == next) return false;
    places_.set_count(next.count());
    if (auto* const bucket = lock_free_bucket()) bucket->state = bucket_.close();
    const instant now = clock().now();
    kept_ = detail::visit_kind(next, [&]<class Next>(const Next& policy) {
      const auto take_over = [&](auto& old) {
        return any_kept{
            kept<Next>{policy, carry_over(old.policy, std::move(old.state), policy, now)}};
      };
      return std::visit(take_over, kept_);
    });
    epoch_ += 2;
    open_bucket();
    return true;
  }

  /// Runs `step(policy, state, epoch)` atomically. A step reads the clock itself, after the state
  /// was read, so that a thread that lost its core does not bring an old reading along.
  template <class Step>
  [[gnu::always_inline]] decision apply(const Step& step) const {
    if constexpr (may_be_bucket) {
      if (decision answer; bucket_.apply(step, answer)) [[likely]] {
        return answer;
      }
      // Through a copy, so that only this path needs a decision in memory.
      const decision answer = apply_out_of_line(step);
      return decision{answer};
    } else {
      return apply_locked(step);
    }
  }

  template <class Step>
  [[gnu::noinline]] decision apply_out_of_line(Step step) const {
    return apply_locked(step);
  }

  template <class Step>
  decision apply_locked(const Step& step) const {
    const std::lock_guard hold{lock_};
    const auto run = [&]<class Kind>(kept<Kind>& current) {
      if constexpr (std::same_as<Kind, token_bucket>) {
        // A change of policy has just opened it again.
        if (decision answer; bucket_.apply(step, answer)) return answer;
      }
      return step(current.policy, current.state, epoch_);
    };
    return std::visit(run, kept_);
  }

  kept<token_bucket>* lock_free_bucket() {
    if constexpr (may_be_bucket) {
      if (detail::is_tuned_for_cpu()) return std::get_if<kept<token_bucket>>(&kept_);
    }
    return nullptr;
  }

  void open_bucket() {
    if (const auto* const bucket = lock_free_bucket()) bucket_.open(bucket->policy, bucket->state);
  }

  // While there is a `lock_free_bucket()`, its state is here and not in `kept_`.
  alignas(detail::cache_line) mutable detail::atomic_bucket bucket_;
  mutable detail::atomic_places places_;  // in place of any other state, for calls in flight

  mutable detail::spin_lock hold_lock_;
  mutable instant held_until_;

  mutable detail::spin_lock lock_;
  std::uint32_t epoch_ = 0;  // even, so never equal to a generation of the open bucket
  Policy policy_;
  mutable any_kept kept_;
};

}  // namespace dripgate
