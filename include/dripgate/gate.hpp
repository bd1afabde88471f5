// What the three limiters have in common. Sets of limits, receipts, the throttle and the HTTP
// middleware are written against this alone.
// Threads: a gate is safe from any thread, and a claim is a plain value.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <system_error>

#include <dripgate/arguments.hpp>
#include <dripgate/clock.hpp>
#include <dripgate/decision.hpp>
#include <dripgate/detail/keying.hpp>
#include <dripgate/policy/any_policy.hpp>

namespace dripgate {

class gate;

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
};

/// Why a limit is asked.
enum class intent : std::uint8_t {
  peek,     // only to look
  acquire,  // to be charged if the cost fits
};

/// A `limiter`, a `keyed_limiter` or a `redis::limiter`, where any of them will do.
class gate {
 public:
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  virtual ~gate() = default;

  /// A claim on it. A gate without keys ignores `key`.
  claim claim_for(key_view key, units cost = 1) & { return make_claim(digest(key), cost); }

  /// Like `set_policy`. Throws std::invalid_argument if the gate cannot hold this kind.
  virtual void replace_policy(const any_policy& next) = 0;

  /// Like `policy`.
  virtual any_policy current_policy() const = 0;

  // For the library's own parts:

  /// Replaces the estimate of a charged claim by what was really used.
  virtual void settle(const claim& charged, std::uint64_t actual) = 0;

  clock_ref clock() const { return clock_; }
  key_use keys() const { return keys_; }
  bool is_remote() const { return is_remote_; }

 protected:
  claim make_claim(key_digest key, std::uint64_t cost) {
    claim made;
    made.limit = this;
    made.key = key;
    made.cost = cost;
    return made;
  }
  virtual key_digest digest(key_view key) const = 0;

 private:
  friend class local_gate;
  friend class remote_gate;
  gate(clock_ref clock, key_use keys, bool is_remote)
      : clock_{clock}, keys_{keys}, is_remote_{is_remote} {}

  clock_ref clock_;
  key_use keys_;
  bool is_remote_;
};

// For the library's own parts:

/// A gate in this process: it answers at once and cannot fail.
class local_gate : public gate {
 public:
  /// Decides as of `at`, or else as of now.
  virtual decision ask(claim& wanted, intent purpose, std::optional<instant> at) = 0;

 protected:
  local_gate(clock_ref clock, key_use keys) : gate{clock, keys, false} {}
};

/// A gate whose state is elsewhere. It decides whole sets of claims, all or nothing.
class remote_gate : public gate {
 public:
  /// Receives the claims as charged and a decision for each. With an error, none of them admits.
  using answer_handler =
      std::function<void(std::error_code, std::span<const claim>, std::span<const decision>)>;

  /// Throws std::invalid_argument unless these claims can be decided together.
  virtual void check_joinable(std::span<const claim> claims) const = 0;

  /// Calls `handler` once, on any thread, perhaps before it returns. It must not block.
  virtual void ask_later(std::span<const claim> wanted, intent purpose, answer_handler handler) = 0;

 protected:
  explicit remote_gate(clock_ref clock) : gate{clock, key_use::optional, true} {}
};

}  // namespace dripgate
