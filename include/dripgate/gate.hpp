// What the three limiters have in common. Sets of limits, receipts, the throttle and the HTTP
// middleware are written against this alone.
// Threads: a gate is safe from any thread, and a claim is a plain value.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <dripgate/arguments.hpp>
#include <dripgate/clock.hpp>
#include <dripgate/decision.hpp>
#include <dripgate/detail/keying.hpp>
#include <dripgate/detail/watchers.hpp>
#include <dripgate/policy/any_policy.hpp>

namespace dripgate {

class gate;

namespace detail {
class remote;
}

/// A cost, to be taken from one key of one gate. A limiter's `claim` makes one. It keeps no text,
/// so the key may be a temporary, but the gate must outlive it.
struct claim {
  /// An empty place for a claim, which no call accepts.
  claim() = default;

  // For the library's own parts:

  gate* limit = nullptr;
  key_digest key;
  std::uint64_t cost = 1;

  // Set when it is charged, so that it can be settled. A change of policy starts a new epoch.
  instant charged_at;
  std::uint32_t epoch = 0;

  bool is_firm = false;  // its cost is no estimate, even in a receipt
};

/// Why a limit is asked.
enum class intent : std::uint8_t {
  peek,     // only to look
  acquire,  // to be charged if the cost fits

  // For the library's own parts:

  check,  // to look, ahead of charging a set; unlike a peek, a recent refusal may answer it
  book,   // to be charged by a remote as of when the cost will fit, up to the claim's `charged_at`
};

/// A `limiter`, a `keyed_limiter` or a `redis::limiter`, where any of them will do.
class gate {
 public:
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  virtual ~gate() = default;

  /// A claim on `cost` from `key`, for `try_acquire_all` or a throttle. It takes nothing by itself.
  /// A gate without keys ignores `key`.
  dripgate::claim claim(key_view key, units cost = 1) & { return make_claim(digest(key), cost); }

  /// Changes the policy, as the limiter's own call does. If it throws, nothing has changed.
  /// Throws std::invalid_argument if the gate cannot hold this kind.
  void set_policy(const any_policy& next) { prepare_policy(next)(); }

  /// The policy in force.
  any_policy policy() const { return do_policy(); }

  // For the library's own parts:

  /// Decides as of `at`, or else as of now. Or it returns false, and `remote()` must be asked.
  virtual bool ask_now(dripgate::claim& wanted, intent purpose, std::optional<instant> at,
                       decision& answer) = 0;

  /// Null for a gate that always answers at once.
  detail::remote* remote() const { return remote_.get(); }

  /// Replaces the estimate of a charged claim by what was really used. It wakes no one.
  virtual void settle(const dripgate::claim& charged, std::uint64_t actual) = 0;

  /// Does all of `set_policy` that can fail, and gives the rest, to be called once or dropped. So
  /// several gates can change all or nothing.
  using policy_change = std::function<void()>;
  virtual policy_change prepare_policy(const any_policy& next) = 0;

  /// Those who wait on it.
  detail::watchers& watchers() { return watchers_; }

  clock_ref clock() const { return clock_; }
  key_use keys() const { return keys_; }

 protected:
  gate(clock_ref clock, key_use keys, std::shared_ptr<detail::remote> remote = {})
      : clock_{clock}, keys_{keys}, remote_{std::move(remote)} {}

  dripgate::claim make_claim(key_digest key, std::uint64_t cost) {
    dripgate::claim made;
    made.limit = this;
    made.key = key;
    made.cost = cost;
    return made;
  }

 private:
  virtual key_digest digest(key_view key) const = 0;
  virtual any_policy do_policy() const = 0;

  clock_ref clock_;
  key_use keys_;
  std::shared_ptr<detail::remote> remote_;
  detail::watchers watchers_{*this};
};

}  // namespace dripgate
