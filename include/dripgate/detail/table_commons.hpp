// What the shards of one keyed limiter have in common: their bounds, their memory and the policies
// that calls brought. Safe from any thread.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>

#include <dripgate/detail/call_log.hpp>
#include <dripgate/detail/policy_registry.hpp>
#include <dripgate/detail/slot_table.hpp>

namespace dripgate::detail {

template <pure_policy Kind>
using table_of = slot_table<kept_state<Kind>>;

template <pure_policy Kind>
inline constexpr std::size_t slot_bytes = sizeof(typename table_of<Kind>::slot);

class table_commons {
 public:
  table_commons(std::size_t max_keys, std::size_t max_log_bytes)
      : plan_{max_keys}, low_log_bytes_{max_log_bytes / 8}, logs_{max_log_bytes} {}

  const table_plan& plan() const { return plan_; }
  log_budget& logs() { return logs_; }
  policy_registry& policies() { return policies_; }

  /// Each kind has slots of its own size, whose address space is reserved at the first call.
  /// Throws std::bad_alloc.
  template <pure_policy Kind>
  const slot_memory& memory_for() {
    const std::lock_guard hold{memory_mutex_};
    std::optional<slot_memory>& memory = memory_[index_of_kind<Kind>];
    return memory ? *memory : memory.emplace(plan_, slot_bytes<Kind>);
  }

  bool out_of_slots() const { return slots_.load(std::memory_order_relaxed) >= plan_.max_keys(); }
  bool low_on_log_memory() const { return logs_.left() < low_log_bytes_; }

  bool take_slot() {
    if (slots_.fetch_add(1, std::memory_order_relaxed) < plan_.max_keys()) return true;
    give_back_slots(1);
    return false;
  }
  /// For keys that move, and are about to give their old slots back.
  void keep_slots(std::size_t slots) { slots_.fetch_add(slots, std::memory_order_relaxed); }
  void give_back_slots(std::size_t slots) { slots_.fetch_sub(slots, std::memory_order_relaxed); }

  /// When the shard that has gone longest without a sweep may have its next.
  bool sweep_is_due(instant now) const {
    return now >= next_sweep_.load(std::memory_order_relaxed);
  }
  void next_sweep_at(instant due) { next_sweep_.store(due, std::memory_order_relaxed); }

 private:
  table_plan plan_;
  std::size_t low_log_bytes_;
  std::atomic<instant> next_sweep_{};
  std::mutex memory_mutex_;
  std::array<std::optional<slot_memory>, kind_count> memory_;
  policy_registry policies_;
  alignas(cache_line) std::atomic<std::size_t> slots_{0};
  log_budget logs_;
};

}  // namespace dripgate::detail
