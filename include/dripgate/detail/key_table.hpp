// The states of a keyed limiter: its shards, and the rounds over them that make room.
// Safe from any thread.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include <dripgate/detail/key_hasher.hpp>
#include <dripgate/detail/key_shard.hpp>

namespace dripgate::detail {

class key_table {
 public:
  key_table(const any_policy& policy, std::size_t max_keys, std::size_t max_log_bytes,
            clock_ref clock);
  key_table(const key_table&) = delete;
  key_table& operator=(const key_table&) = delete;
  ~key_table();

  /// Also starts to fetch the key's memory, among the slots of this kind or of the own policy's.
  [[gnu::always_inline]] fingerprint fingerprint_of(key_view key, std::size_t kind) {
    const fingerprint print = key.visit(hash_);
    shard_of(print).prefetch(print, kind);
    return print;
  }
  [[gnu::always_inline]] fingerprint fingerprint_of(key_view key) {
    return fingerprint_of(key, own_kind_.load(std::memory_order_relaxed));
  }

  /// It is quickest if the policy is of this kind. `brought` is null for the own policy.
  template <pure_policy Kind>
  [[gnu::always_inline]] decision acquire(fingerprint key, const Kind* brought, std::uint64_t cost,
                                          std::optional<instant> at) {
    key_shard& shard = shard_of(key);
    // Read while the key's memory is on its way. A policy gives a stale reading no credit.
    const instant now = at ? *at : clock_.now();
    shard.lock();
    decision usual;
    const auto step = [&](const Kind& policy, auto& state) __attribute__((always_inline)) {
      usual = check_and_charge(policy, state, now, cost);
      return usual && cost > 0;
    };
    if (shard.apply_as_usual(key, brought, cost, now, step)) [[likely]] {
      shard.unlock();
      return usual;
    }
    // Through a copy, so that only this path needs a decision in memory.
    const decision answer = acquire_and_unlock(
        key, brought != nullptr ? packed_policy{*brought} : packed_policy{}, cost, now);
    return decision{answer};
  }

  void ask(claim& wanted, intent purpose, std::optional<instant> at, decision& answer);
  void settle(const claim& charged, std::uint64_t actual);
  void reset(fingerprint key);

  std::size_t live_keys() const;
  std::uint64_t overflowed() const;
  any_policy policy() const;

  /// Gets all the memory for a change of policy, and gives the change, which cannot fail. That says
  /// whether the policy was another.
  std::function<bool()> prepare_policy(const any_policy& next);

 private:
  [[gnu::always_inline]] key_shard& shard_of(fingerprint key) {
    key_shard* const shard = shards_[key & shard_mask_].load(std::memory_order_acquire);
    if (shard != nullptr) [[likely]] {
      return *shard;
    }
    return make_shard(key & shard_mask_);
  }
  key_shard& make_shard(std::size_t number);
  template <class Visit>
  void with_shard(std::size_t number, const Visit& visit) const;
  template <class Visit>
  void with_each_shard(const Visit& visit) const;

  decision acquire_and_unlock(fingerprint key, const packed_policy& brought, std::uint64_t cost,
                              instant now);
  template <class Attempt>
  bool with_room(std::unique_lock<key_shard>& hold, instant now, const Attempt& attempt);
  void make_room(lack lacking);
  void sweep_for_room(instant now);
  void fold_for_room(instant now);
  void free_policy_ids(instant now);
  std::chrono::nanoseconds rest_between_rounds() const;

  table_commons commons_;
  key_hasher hash_;
  clock_ref clock_;
  std::atomic<std::size_t> own_kind_;
  bool counts_places_;

  mutable std::mutex policy_mutex_;
  any_policy policy_;

  std::mutex room_mutex_;
  std::vector<std::optional<instant>> swept_at_;
  std::size_t next_to_sweep_ = 0;
  std::size_t next_to_fold_ = 0;
  instant next_census_;

  std::vector<std::atomic<key_shard*>> shards_;  // owned, and null until a key needs one
  std::size_t shard_mask_ = shards_.size() - 1;
};

}  // namespace dripgate::detail
