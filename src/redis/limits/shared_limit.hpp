// What this process knows of one shared limit: its name, its policy, and its share for an outage.
// Safe from any thread.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <dripgate/redis/limiter.hpp>

#include "redis/limits/share.hpp"

namespace dripgate::redis::detail {

class shared_limit {
 public:
  /// Every epoch is below this, which leaves the top bit to the fallback.
  static constexpr std::uint32_t epochs_end = 1U << 31;

  shared_limit(const store_options& store, clock_ref clock, std::string_view name,
               const any_policy& policy, const limiter_options& options);

  /// As it stands in keys.
  const std::string& name() const { return name_; }
  bool is_expendable() const { return is_expendable_; }

  any_policy policy() const;

  /// As a gate's. The change says whether the policy was another.
  std::function<bool()> prepare_policy(const any_policy& next);

  /// Changes with the policy, and when `key` or one of the few that share its counter is reset.
  std::uint32_t epoch_of(key_digest key) const;

  /// Unlike an address, never used again.
  std::uint64_t id() const { return id_; }

  /// Ends the epoch of `key`, and forgets its share.
  void reset(key_digest key);

  std::string key_in_redis(key_digest key, const any_policy& policy, bool in_cluster) const;

  /// Only with `on_error::local`.
  share& own_share() { return *share_; }

 private:
  std::uint64_t id_;
  std::string prefix_;
  std::string name_;
  std::string group_;
  bool is_expendable_;
  std::array<std::atomic<std::uint32_t>, 1024> epochs_{};

  std::mutex change_mutex_;
  mutable dripgate::detail::spin_lock policy_lock_;
  any_policy policy_;
  std::optional<share> share_;
};

}  // namespace dripgate::redis::detail
