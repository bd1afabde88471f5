// This process's share of one limit, for an outage. Safe from any thread.
#pragma once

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

  /// Notes what the store said of `key`, which is where an outage goes on from.
  void saw(key_digest key, const decision& answer, std::uint64_t processes);

  /// The same claim on the share.
  claim claim_like(const claim& wanted, std::uint64_t processes);

  void note_admitted(const claim& wanted);

 private:
  void divide_among(std::uint64_t processes);

  std::mutex mutex_;
  any_policy whole_;
  std::uint64_t processes_ = 1;
  keyed_limiter<> left_;
  // What the share admitted. The store never hears of it, so without this a store that comes and
  // goes would hand the same room out again each time.
  keyed_limiter<> spent_;
};

}  // namespace dripgate::redis::detail
