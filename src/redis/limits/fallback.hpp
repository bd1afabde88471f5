// All that `when_failing` does: what stands in for the store's answer during an outage. It does no
// I/O, and is safe from any thread.
#pragma once

#include <cstdint>
#include <system_error>

#include <dripgate/redis/store.hpp>

#include "redis/limits/call.hpp"

namespace dripgate::redis::detail {

/// As opposed to a fault in the call or in its state, or a flood of calls, for which no fallback
/// may open the gates.
bool is_outage(std::error_code error);

/// `processes` is how many share the limits, or zero while that is unknown.
class fallback {
 public:
  explicit fallback(on_error mode) : mode_{mode} {}

  bool can_decide(std::uint64_t processes) const;

  /// Notes what the store answered.
  void saw(const call& answered, std::uint64_t processes) const;

  /// Notes a hold that the store has set or lifted.
  void follow(const call& done) const;

  /// For a call that met an outage. Says whether it now has an answer.
  bool stand_in(call& failed, std::uint64_t processes) const;

  /// Settles a claim that this admitted in the store's place, and says whether it was one.
  static bool settle(shared_limit& limit, const claim& charged, std::uint64_t actual,
                     std::uint64_t processes);

 private:
  static void decide_on_share(call& failed, std::uint64_t processes);
  void keep_on_share(const call& failed, std::uint64_t processes) const;

  on_error mode_;
};

}  // namespace dripgate::redis::detail
