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
      : gate{clock, key_use::ignored}, policy_{policy}, held_{detail::visit_kind(policy, rested)} {
    open_bucket();
  }

  /// Takes `cost` if it fits now. A refusal takes nothing.
  [[gnu::always_inline]] decision try_acquire(units cost = 1) {
    return apply([this, cost](const auto& policy, auto& state, std::uint32_t /*epoch*/) {
      return check_and_charge(policy, state, clock().now(), cost);
    });
  }

  /// Whether `cost` would be admitted. It charges nothing, so `remaining()` still includes it.
  decision peek(units cost = 1) const {
    return apply([this, cost](const auto& policy, auto& state, std::uint32_t /*epoch*/) {
      return policy.check(state, clock().now(), cost);
    });
  }

  /// Like `try_acquire`, for a cost that the receipt can correct afterwards.
  receipt try_reserve(units estimate) & { return try_reserve_all(claim(estimate)); }

  /// A claim on `cost`, for `try_acquire_all` or a throttle. It takes nothing by itself.
  dripgate::claim claim(units cost = 1) & { return make_claim({}, cost); }

  /// What was used stays used, up to the new policy's size, and comes back at the new rate.
  void set_policy(const Policy& next) {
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
    answer = apply([&](const auto& policy, auto& state, std::uint32_t epoch) {
      return detail::answer_claim(policy, state, at ? *at : clock().now(), epoch, wanted, purpose);
    });
    return true;
  }

  void settle(const dripgate::claim& charged, std::uint64_t actual) override {
    std::ignore = apply([&](const auto& policy, auto& state, std::uint32_t epoch) {
      detail::settle_claim(policy, state, clock().now(), epoch, charged, actual);
      return decision{};
    });
  }

  policy_change prepare_policy(const any_policy& next) override {
    return [this, typed = detail::policy_cast<Policy>(next)] { set_policy(typed); };
  }

 private:
  template <class Kind>
  struct held {
    Kind policy;
    typename Kind::state state;
  };
  using any_held = typename detail::per_kind<held, Policy>::type;

  static constexpr bool may_be_bucket = std::constructible_from<Policy, token_bucket>;
  static constexpr auto rested = []<class Kind>(const Kind& policy) {
    return any_held{held<Kind>{policy, {}}};
  };

  key_digest digest(key_view /*key*/) const override { return {}; }
  any_policy do_policy() const override { return policy(); }

  /// Says whether that was a change.
  bool convert_to(const Policy& next) {
    const std::lock_guard hold{lock_};
    if (std::exchange(policy_, next) == next) return false;
    if (auto* const bucket = lock_free_bucket()) bucket->state = bucket_.close();
    const instant now = clock().now();
    held_ = detail::visit_kind(next, [&]<class Next>(const Next& policy) {
      const auto take_over = [&](auto& old) {
        return any_held{
            held<Next>{policy, carry_over(old.policy, std::move(old.state), policy, now)}};
      };
      return std::visit(take_over, held_);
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
    const auto run = [&]<class Kind>(held<Kind>& current) {
      if constexpr (std::same_as<Kind, token_bucket>) {
        // A change of policy has just opened it again.
        if (decision answer; bucket_.apply(step, answer)) return answer;
      }
      return step(current.policy, current.state, epoch_);
    };
    return std::visit(run, held_);
  }

  held<token_bucket>* lock_free_bucket() {
    if constexpr (may_be_bucket) {
      if (detail::is_tuned_for_cpu()) return std::get_if<held<token_bucket>>(&held_);
    }
    return nullptr;
  }

  void open_bucket() {
    if (const auto* const bucket = lock_free_bucket()) bucket_.open(bucket->policy, bucket->state);
  }

  // While there is a `lock_free_bucket()`, its state is here and not in `held_`.
  alignas(detail::cache_line) mutable detail::atomic_bucket bucket_;

  mutable detail::spin_lock lock_;
  std::uint32_t epoch_ = 0;  // even, so never equal to a generation of the open bucket
  Policy policy_;
  mutable any_held held_;
};

}  // namespace dripgate
