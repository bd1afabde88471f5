// What this process knows of one shared limit: its name, its policy, its leases, and its share for
// an outage. Safe from any thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <dripgate/redis/limiter.hpp>

#include "keys/epochs.hpp"
#include "redis/limits/lease_table.hpp"
#include "redis/limits/place_book.hpp"
#include "redis/limits/share.hpp"

namespace dripgate::redis::detail {

class shared_limit {
 public:
  shared_limit(const store_options& store, clock_ref clock, std::string_view name,
               const any_policy& policy, const limiter_options& options);

  /// As it stands in keys.
  const std::string& name() const { return name_; }
  bool is_expendable() const { return is_expendable_; }
  bool mixes_kinds() const { return mixes_kinds_; }

  /// Once a call has brought a policy, a key may have been written under another that is still in
  /// use. So from then on the limit's own policy reads states as a brought one does.
  void note_brought() { was_brought_.store(true, std::memory_order_relaxed); }
  bool reads_as_brought() const {
    return mixes_kinds_ || was_brought_.load(std::memory_order_relaxed);
  }

  any_policy policy() const;
  any_policy policy_for(const claim& wanted) const {
    return wanted.brought ? wanted.brought.unpack() : policy();
  }

  /// As a gate's. The change says whether the policy was another.
  std::function<bool()> prepare_policy(const any_policy& next);

  /// A claim's epoch lasts until the policy changes, or this process resets its key.
  std::uint32_t epoch() const { return epoch_; }
  bool epoch_lasts(const claim& charged, instant now);

  /// Unlike an address, never used again.
  std::uint64_t id() const { return id_; }

  /// Ends the epoch of `key`, and forgets its share.
  void reset(key_digest key, instant now);

  std::string key_in_redis(key_digest key, const any_policy& policy, bool in_cluster) const;

  /// Only with `on_error::local`.
  share& own_share() { return *share_; }

  /// Null without leases.
  lease_table* leases() const { return leases_.get(); }

  /// With `pauses`, the key takes no new lease for a term.
  void end_leases(key_digest key, bool pauses = false) const;

  /// Only for calls in flight.
  place_book& places() { return *places_; }
  bool counts_places() const { return places_.has_value(); }

 private:
  static constexpr std::size_t most_resets = 100'000;

  std::uint64_t id_;
  std::string prefix_;
  std::string name_;
  std::string group_;
  bool is_expendable_;
  bool mixes_kinds_;
  std::atomic<bool> was_brought_{false};
  std::optional<place_book> places_;
  std::unique_ptr<lease_table> leases_;

  std::mutex change_mutex_;
  mutable dripgate::detail::spin_lock policy_lock_;
  any_policy policy_;
  dripgate::detail::epochs epochs_{most_resets};
  std::atomic<std::uint32_t> epoch_{0};
  std::optional<share> share_;
};

}  // namespace dripgate::redis::detail
