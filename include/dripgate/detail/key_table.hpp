// The states of a keyed limiter: its shards, their memory, and the sweeps that make room.
// Safe from any thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <dripgate/detail/key_hasher.hpp>
#include <dripgate/detail/locked_shard.hpp>

namespace dripgate::detail {

template <policy_or_any Policy>
class key_table {
 public:
  key_table(const Policy& policy, std::size_t max_keys, std::size_t max_log_bytes, clock_ref clock)
      : allowance_{max_keys, max_log_bytes},
        clock_{clock},
        policy_{policy},
        memory_{memory_for(policy)},
        swept_at_(allowance_.plan().shards()),
        shards_(allowance_.plan().shards()) {
    for (std::size_t i = 0; i < shards_.size(); ++i) {
      shards_[i].emplace(policy, memory_->grid_of(i), allowance_);
    }
  }

  /// Also starts to fetch the key's memory.
  [[gnu::always_inline]] fingerprint fingerprint_of(key_view key) const {
    const fingerprint print = key.visit(hash_);
    shard_of(print).prefetch(print);
    return print;
  }

  /// Runs `step(shard, state, now)` on the state that decides for `key`, under its lock.
  template <class Step>
  [[gnu::always_inline]] decision apply(fingerprint key, slot_need need, std::optional<instant> at,
                                        const Step& step) const {
    shard_type& locked = shard_of(key);
    decision answer;
    const auto attempt = [&](auto& shard) __attribute__((always_inline)) {
      instant now = at ? *at : clock_.now();
      auto* const state = shard.state_of(key, now, need);
      if (state == nullptr) return false;
      locked.publish_grid(shard);
      answer = step(shard, *state, now);
      return true;
    };
    while (!locked.with(attempt)) [[unlikely]] {
      sweep_for_room();
      need.may_sweep = false;
    }
    return answer;
  }

  void reset(fingerprint key) {
    shard_of(key).with([&](auto& shard) { shard.reset(key, clock_.now()); });
  }

  /// Adds up `count(shard)`.
  template <class Count>
  std::uint64_t sum(const Count& count) const {
    std::uint64_t total = 0;
    for (auto& shard : shards_) total += shard->with(count);
    return total;
  }

  Policy policy() const {
    const std::lock_guard hold{policy_mutex_};
    return policy_;
  }

  /// Gets all the memory for a change of policy, and gives the change, which cannot fail. That says
  /// whether the policy was another.
  std::function<bool()> prepare_policy(const Policy& next) {
    if (next == policy()) return [this, next] { return respell(next), false; };
    return visit_kind(next, [&]<class Kind>(const Kind& typed) -> std::function<bool()> {
      const auto rare_parts =
          std::make_shared<std::vector<typename key_shard<Kind>::rare_part>>(shards_.size());
      for (auto& each : *rare_parts) each = key_shard<Kind>::make_rare_part(allowance_);
      return [this, next, typed, rare_parts, memory = memory_for(next)] {
        const std::lock_guard hold{policy_mutex_};
        for (std::size_t i = 0; i < shards_.size(); ++i) {
          shards_[i]->set_policy(typed, memory->grid_of(i), std::move((*rare_parts)[i]), clock_);
        }
        memory_ = memory;
        policy_ = next;
        return true;
      };
    });
  }

 private:
  using shard_type = locked_shard<Policy>;

  std::shared_ptr<slot_memory> memory_for(const Policy& policy) const {
    return visit_kind(policy, [this]<class Kind>(const Kind&) {
      return std::make_shared<slot_memory>(allowance_.plan(), key_shard<Kind>::slot_bytes);
    });
  }

  void respell(const Policy& equal) {
    const std::lock_guard hold{policy_mutex_};
    if (policy_ == equal) policy_ = equal;
  }

  shard_type& shard_of(fingerprint key) const { return *shards_[key & shard_mask_]; }

  /// Drops rested keys, shard after shard, until there is room. A shard rests between sweeps for
  /// a time that grows with the table, so a flood cannot make sweeping the main work.
  [[gnu::noinline]] void sweep_for_room() const {
    constexpr std::size_t most_keys_per_call = 100'000;
    constexpr std::chrono::nanoseconds rest_per_key{100};
    const std::size_t max_keys = allowance_.plan().max_keys();
    const std::lock_guard hold{sweep_mutex_};
    const instant now = clock_.now();
    for (std::size_t swept = 0; swept < most_keys_per_call; swept += max_keys / shards_.size()) {
      const bool is_short = allowance_.out_of_slots() || allowance_.low_on_log_memory();
      if (!is_short || !allowance_.sweep_is_due(now)) return;
      shards_[next_to_sweep_]->with([now](auto& shard) { shard.sweep(now); });
      swept_at_[next_to_sweep_] = now;
      next_to_sweep_ = (next_to_sweep_ + 1) & shard_mask_;
      if (const std::optional<instant> last = swept_at_[next_to_sweep_]) {
        allowance_.next_sweep_at(*last + rest_per_key * static_cast<std::int64_t>(max_keys));
      }
    }
  }

  mutable key_allowance allowance_;
  key_hasher hash_;
  clock_ref clock_;

  mutable std::mutex policy_mutex_;
  Policy policy_;
  std::shared_ptr<slot_memory> memory_;

  mutable std::mutex sweep_mutex_;
  mutable std::vector<std::optional<instant>> swept_at_;
  mutable std::size_t next_to_sweep_ = 0;

  // Last, since their states lie in `memory_` and draw on `allowance_`.
  mutable std::vector<std::optional<shard_type>> shards_;
  std::size_t shard_mask_ = shards_.size() - 1;
};

}  // namespace dripgate::detail
