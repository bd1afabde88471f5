// What this process knows of one shared limit: its name, its policy, and its share for an outage.
// Safe from any thread.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <dripgate/keyed_limiter.hpp>
#include <dripgate/redis/limiter.hpp>

namespace dripgate::redis::detail {

// Marks, in the epoch, a claim that the store did not charge.
inline constexpr std::uint32_t charged_on_share = 1U << 31;
inline constexpr std::uint32_t not_charged = ~0U;

class shared_limit {
 public:
  shared_limit(const store_options& store, clock_ref clock, std::string_view name,
               const any_policy& rule, const limiter_options& options);

  any_policy policy() const;
  void set_policy(const any_policy& next);

  /// Changes with the policy, and when `key` or one of the few that share its counter is reset.
  std::uint32_t epoch_of(key_digest key) const;

  /// Unlike an address, never used again.
  std::uint64_t id() const { return id_; }

  /// Ends the epoch of `key`, and forgets its share.
  void reset(key_digest key);

  std::string key_in_redis(key_digest key, const any_policy& rule, bool in_cluster) const;

  // With `on_error::local`:

  /// Notes what the store said of `key`.
  void saw(key_digest key, const decision& answer, std::uint64_t processes);

  /// The same claim on this process's share.
  claim on_share(const claim& wanted, std::uint64_t processes);

  void spent_from_share(const claim& admitted);

 private:
  keyed_limiter<>& share_among(std::uint64_t processes);
  void resize_share();

  std::uint64_t id_;
  std::string prefix_;
  std::string name_;
  std::string group_;
  std::array<std::atomic<std::uint32_t>, 1024> epochs_{};

  mutable std::mutex mutex_;
  any_policy policy_;
  std::uint64_t sharers_ = 1;
  std::optional<keyed_limiter<>> share_;
  // What the share admitted. The store never hears of it, so without this a store that comes and
  // goes would hand the same room out again each time.
  std::optional<keyed_limiter<>> spent_;
};

}  // namespace dripgate::redis::detail
