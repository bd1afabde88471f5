// What one call asks of one limit.
// Threads: plain values.
#pragma once

#include <cstdint>

#include <dripgate/clock.hpp>
#include <dripgate/detail/keying.hpp>
#include <dripgate/detail/packed_policy.hpp>

namespace dripgate {

class gate;

/// A cost, to be taken from one key of one gate. A limiter's `claim` makes one. It keeps no text
/// and copies a policy, so both may be temporaries, but the gate must outlive it.
struct claim {
  /// An empty place for a claim, which no call accepts.
  claim() = default;

  // For the library's own parts:

  gate* limit = nullptr;
  key_digest key;
  std::uint64_t cost = 1;
  instant charged_at;  // set when it is charged, so that it can be settled
  detail::packed_policy brought;

  std::int8_t priority = 0;
  bool is_firm : 1 = false;  // its cost is no estimate, even in a receipt
  bool has_key : 1 = false;
  bool waits : 1 = false;  // if it is refused, it will ask again soon

  std::uint32_t epoch = 0;  // of its charge; a change of policy starts a new one
};

/// Why a limit is asked. All but the first two are for one claim alone.
enum class intent : std::uint8_t {
  peek,     // only to look
  acquire,  // to be charged if the cost fits
  charge,   // to be charged in any case
  lower,    // to leave at most the claim's cost remaining

  // For the library's own parts:

  check,  // to look, ahead of charging a set; unlike a peek, a recent refusal may answer it
  book,   // to be charged by a remote as of when the cost will fit, up to the claim's `charged_at`
  up_to,  // to be charged what fits, which becomes the claim's cost
  set_remaining,   // like `lower`, but it also forgets use, the oldest first; local only
  acquire_or_ban,  // a refusal also holds the key until `charged_at`
  hold,            // until `charged_at`
  lift_hold,
};

// For the library's own parts:

/// Without the gate's check of the kind, which may be changing as this is called.
inline claim bringing(claim wanted, const any_policy& policy) {
  wanted.brought = detail::packed_policy{policy};
  return wanted;
}

/// Whether its answer is the end of a call, which is admitted or refused.
constexpr bool is_a_call(intent purpose) {
  return purpose == intent::acquire || purpose == intent::up_to ||
         purpose == intent::acquire_or_ban;
}

constexpr bool may_charge(intent purpose) {
  return is_a_call(purpose) || purpose == intent::charge || purpose == intent::lower ||
         purpose == intent::set_remaining;
}

/// Whether a hold refuses it.
constexpr bool obeys_holds(intent purpose) {
  return is_a_call(purpose) || purpose == intent::peek || purpose == intent::check;
}

}  // namespace dripgate
