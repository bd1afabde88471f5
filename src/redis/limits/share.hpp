// This process's share of one limit, for an outage. Safe from any thread.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include <dripgate/keyed_limiter.hpp>

namespace dripgate::redis::detail {

/// What each of `parts` processes may admit, so that together they keep the rate of `whole`.
any_policy share_of(const any_policy& whole, std::uint64_t parts);

class share {
 public:
  share(const any_policy& whole, std::size_t max_keys, clock_ref clock);

  gate::policy_change prepare_policy(const any_policy& whole);
  void reset(key_digest key);

  /// Notes what the store said of the claim's key, which is where an outage goes on from.
  void saw(const claim& wanted, const decision& answer, std::uint64_t processes);

  /// An instant in the past lifts it.
  void note_hold(key_digest key, instant until);

  /// The same claim on the share.
  claim claim_like(const claim& wanted, std::uint64_t processes);

  /// For a claim from `claim_like`.
  void note_admitted(const claim& local, key_digest key);

 private:
  void divide_among(std::uint64_t processes);
  claim claim_on(keyed_limiter<>& table, const claim& wanted) const;

  std::mutex mutex_;
  any_policy whole_;
  std::uint64_t processes_ = 1;
  std::atomic<bool> has_holds_ = false;
  std::atomic<bool> has_spent_ = false;
  keyed_limiter<> left_;
  // What the share admitted. The store never hears of it, so without this a store that comes and
  // goes would hand the same room out again each time.
  keyed_limiter<> spent_;
};

}  // namespace dripgate::redis::detail
