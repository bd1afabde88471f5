// The keys of one limit that are used often enough for a lease. Safe from any thread.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <mutex>

#include <boost/unordered/unordered_flat_map.hpp>

#include <dripgate/detail/spin_lock.hpp>

#include "redis/limits/leased_key.hpp"

namespace dripgate::redis::detail {

class lease_table {
 public:
  lease_table(std::chrono::nanoseconds term, clock_ref clock) : term_{term}, clock_{clock} {}

  std::chrono::nanoseconds term() const { return term_; }

  /// Gives `use(key, now)` under the key's lock, or an empty result if the key is not here.
  template <class Use>
  auto with(key_digest key, const Use& use) -> std::invoke_result_t<Use, leased_key&, instant> {
    shard& own = shard_of(key);
    const std::lock_guard hold{own.lock};
    const auto found = own.keys.find(key);
    if (found == own.keys.end()) return {};
    return use(found->second, clock_.now());
  }

  /// Likewise, if the key's leases are under the claim's policy.
  template <class Use>
  auto with(const claim& wanted, const Use& use) {
    return with(wanted.key, [&](leased_key& key, instant now) {
      using result = std::invoke_result_t<Use, leased_key&, instant>;
      return key.brought() == wanted.brought ? use(key, now) : result{};
    });
  }

  /// Adds a key that was lately used at this cost, if there is room.
  void add(const claim& wanted) {
    shard& own = shard_of(wanted.key);
    const std::lock_guard hold{own.lock};
    const instant now = clock_.now();
    if (now >= own.next_sweep) {
      erase_if(own.keys, [now](const auto& each) { return each.second.is_idle(now); });
      own.next_sweep = now + (4 * term_);
    }
    if (own.keys.size() == most_in_a_shard) return;
    const auto [added, is_new] = own.keys.try_emplace(wanted.key, term_, wanted.brought);
    if (is_new) added->second.note_use(wanted.cost, now);
  }

  /// Calls `use(digest, key, now)` for each, under its lock.
  template <class Use>
  void for_each(const Use& use) {
    for (shard& each : shards_) {
      const std::lock_guard hold{each.lock};
      for (auto& [digest, key] : each.keys) use(digest, key, clock_.now());
    }
  }

 private:
  static constexpr std::size_t most_in_a_shard = 4096;

  struct low_half_of {
    std::size_t operator()(key_digest key) const { return key.low; }
  };

  struct alignas(dripgate::detail::cache_line) shard {
    dripgate::detail::spin_lock lock;
    boost::unordered_flat_map<key_digest, leased_key, low_half_of> keys;
    instant next_sweep;
  };

  shard& shard_of(key_digest key) { return shards_[key.high % shards_.size()]; }

  std::chrono::nanoseconds term_;
  clock_ref clock_;
  std::array<shard, 16> shards_;
};

}  // namespace dripgate::redis::detail
