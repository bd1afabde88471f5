// What the three limiters have in common. Sets of limits, receipts, the throttle and the HTTP
// middleware are written against this alone.
// Threads: a gate is safe from any thread, and a claim is a plain value.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <dripgate/arguments.hpp>
#include <dripgate/claim.hpp>
#include <dripgate/clock.hpp>
#include <dripgate/decision.hpp>
#include <dripgate/detail/watchers.hpp>
#include <dripgate/policy/any_policy.hpp>

namespace dripgate {

namespace detail {
class remote;
}

/// The answer of `try_acquire_up_to`. It is a refusal if some were asked for and none fit.
class [[nodiscard]] grant : public decision {
 public:
  /// How many units were taken.
  std::uint64_t taken() const { return taken_; }

  // For the library's own parts:

  grant(const decision& answer, std::uint64_t taken) : decision{answer}, taken_{taken} {}

 private:
  std::uint64_t taken_;
};

/// How calls have ended. A peek is not a call, and neither is one that a store failed.
struct call_counts {
  std::uint64_t admitted = 0;  // calls that were charged
  std::uint64_t refused = 0;   // calls that this limit refused, or whose wait for it failed
};

/// A `limiter`, a `keyed_limiter` or a `redis::limiter`, where any of them will do. A gate without
/// keys ignores `key`. Where a call brings a `policy`, that decides in place of the gate's own.
/// On a `redis::limiter` the calls that charge or hold block, and throw std::system_error if the
/// store fails. Those that charge throw std::invalid_argument on a limit of calls in flight.
class gate {
 public:
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  virtual ~gate() = default;

  /// A claim on `cost` from `key`, for `try_acquire_all` or a throttle. It takes nothing by itself.
  /// Throws std::invalid_argument for a policy that this gate cannot be brought.
  dripgate::claim claim(key_view key, units cost = 1) & {
    dripgate::claim made = make_claim(digest(key), cost);
    made.has_key = keys_ != key_use::ignored && !key.is_empty();
    return made;
  }
  dripgate::claim claim(key_view key, const any_policy& policy, units cost = 1) &;

  /// Takes as many units as fit now, and `most` at most. Throws as above.
  grant try_acquire_up_to(key_view key, units most) { return take_up_to(claim(key, most)); }
  grant try_acquire_up_to(key_view key, const any_policy& policy, units most) {
    return take_up_to(claim(key, policy, most));
  }

  /// Charges `cost` whether it fits or not, for use that has already happened. What does not fit
  /// becomes a debt. Throws as above, and std::invalid_argument for a cost above 10^12.
  void charge(key_view key, units cost) { amend(claim(key, cost), intent::charge); }
  void charge(key_view key, const any_policy& policy, units cost) {
    amend(claim(key, policy, cost), intent::charge);
  }

  /// Takes what remains beyond `most`, as when a vendor reports less than was counted here. It
  /// never gives anything back. Throws as above.
  void lower_remaining(key_view key, units most) { amend(claim(key, most), intent::lower); }
  void lower_remaining(key_view key, const any_policy& policy, units most) {
    amend(claim(key, policy, most), intent::lower);
  }

  /// Like `try_acquire`, and in the same step a refusal holds the key for `ban`. Calls during the
  /// ban do not prolong it. Throws as above.
  decision try_acquire_or_ban(key_view key, time_span ban, units cost = 1) {
    return take_or_ban(claim(key, cost), ban);
  }
  decision try_acquire_or_ban(key_view key, const any_policy& policy, time_span ban,
                              units cost = 1) {
    return take_or_ban(claim(key, policy, cost), ban);
  }

  /// Refuses every call on `key` until then, under any policy. A longer hold stays as it is.
  /// Throws as above, and std::length_error if the table has no room for another hold.
  void hold_until(key_view key, instant end);
  void hold_for(key_view key, time_span span) { hold_until(key, end_of(span)); }

  /// Ends the hold on `key`, and wakes those who wait for it. Its use stays. Throws as above.
  void lift_hold(key_view key);

  /// Changes the policy, as the limiter's own call does. If it throws, nothing has changed.
  /// Throws std::invalid_argument if the gate cannot hold this kind.
  void set_policy(const any_policy& next) { prepare_policy(next)(); }

  /// The policy in force.
  any_policy policy() const { return do_policy(); }

  /// Has calls counted from now on, which costs each an atomic addition.
  void start_counting() { note_unusual(counting, true); }

  /// This process's calls since then.
  call_counts counts() const { return {admitted_, refused_}; }

  // For the library's own parts:

  /// Decides as of `at`, or else as of now. Or it returns false, and `remote()` must be asked.
  virtual bool ask_now(dripgate::claim& wanted, intent purpose, std::optional<instant> at,
                       decision& answer) = 0;

  /// Null for a gate that always answers at once.
  detail::remote* remote() const { return remote_.get(); }

  /// Replaces the estimate of a charged claim by what was really used. Places in flight are freed
  /// by settling them at zero. It wakes no one.
  virtual void settle(const dripgate::claim& charged, std::uint64_t actual) = 0;

  /// Does all of `set_policy` that can fail, and gives the rest, to be called once or dropped. So
  /// several gates can change all or nothing.
  using policy_change = std::function<void()>;
  virtual policy_change prepare_policy(const any_policy& next) = 0;

  /// Those who wait on it.
  detail::watchers& watchers() { return watchers_; }

  void count_call(bool is_admitted) {
    if (is_unusual(counting)) [[unlikely]] {
      (is_admitted ? admitted_ : refused_).fetch_add(1, std::memory_order_relaxed);
    }
  }

  /// The claim that `intent::hold` or `intent::acquire_or_ban` needs.
  dripgate::claim holding(dripgate::claim wanted, time_span span) const {
    wanted.charged_at = end_of(span);
    return wanted;
  }

  clock_ref clock() const { return clock_; }
  key_use keys() const { return keys_; }

  /// Whether it limits calls in flight, which is so for all its life or not at all.
  bool counts_places() const { return counts_places_; }

 protected:
  gate(const any_policy& policy, clock_ref clock, key_use keys,
       std::shared_ptr<detail::remote> remote = {})
      : clock_{clock},
        keys_{keys},
        counts_places_{policy.counts_places()},
        remote_{std::move(remote)} {}

  dripgate::claim make_claim(key_digest key, std::uint64_t cost) {
    dripgate::claim made;
    made.limit = this;
    made.key = key;
    made.cost = cost;
    return made;
  }

  /// Bits of one word, so that the usual call pays for one look at them all.
  static constexpr unsigned counting = 1;
  static constexpr unsigned holding_all = 2;

  bool is_unusual(unsigned bits) const {
    return (unusual_.load(std::memory_order_relaxed) & bits) != 0;
  }
  void note_unusual(unsigned bit, bool is_so) const {
    if (is_so != is_unusual(bit)) is_so ? unusual_ |= bit : unusual_ &= ~bit;
  }

  /// Throws std::invalid_argument for a change between a rate and calls in flight.
  void check_same_measure(const any_policy& other) const;

 private:
  virtual key_digest digest(key_view key) const = 0;
  virtual any_policy do_policy() const = 0;

  /// Throws std::invalid_argument if no call may bring this policy, whose count is above zero.
  virtual void check_brought(const any_policy& policy) const { check_same_measure(policy); }

  instant end_of(time_span span) const;
  static grant take_up_to(dripgate::claim wanted);
  decision take_or_ban(const dripgate::claim& wanted, time_span ban) const;
  static void amend(dripgate::claim wanted, intent purpose);

  clock_ref clock_;
  key_use keys_;
  bool counts_places_;
  mutable std::atomic<unsigned> unusual_{0};
  std::shared_ptr<detail::remote> remote_;
  detail::watchers watchers_{*this};
  std::atomic<std::uint64_t> admitted_{0};
  std::atomic<std::uint64_t> refused_{0};
};

// For the library's own parts:

/// The policy that decides for this claim.
inline any_policy policy_of(const claim& wanted) {
  return wanted.brought ? wanted.brought.unpack() : wanted.limit->policy();
}

/// Whether it must be given back once it is admitted.
inline bool takes_places(const claim& wanted) {
  return wanted.limit->counts_places() && wanted.cost > 0 &&
         (!wanted.brought || wanted.brought.count() > 0);
}

namespace detail {
[[noreturn]] void throw_place_would_leak();
}

}  // namespace dripgate
