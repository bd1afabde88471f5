// The rules by which keys get, keep and lose a state of their own.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <dripgate/detail/call_log.hpp>
#include <dripgate/detail/cpu.hpp>
#include <dripgate/detail/slot_table.hpp>
#include <dripgate/policy/policy.hpp>

namespace dripgate::detail {

/// The bounds that the shards of one limiter share. Safe from any thread.
class key_allowance {
 public:
  key_allowance(std::size_t max_keys, std::size_t max_log_bytes)
      : plan_{max_keys}, low_log_bytes_{max_log_bytes / 8}, logs_{max_log_bytes} {}

  const table_plan& plan() const { return plan_; }
  log_budget& logs() { return logs_; }

  bool out_of_slots() const { return slots_.load(std::memory_order_relaxed) >= plan_.max_keys(); }
  bool low_on_log_memory() const { return logs_.left() < low_log_bytes_; }

  bool take_slot() {
    if (slots_.fetch_add(1, std::memory_order_relaxed) < plan_.max_keys()) return true;
    give_back_slots(1);
    return false;
  }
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
  alignas(cache_line) std::atomic<std::size_t> slots_{0};
  log_budget logs_;
};

/// What a call needs of a key that has no slot yet.
struct slot_need {
  std::uint64_t cost = 0;   // a slot, if this much would be admitted
  bool holds_debt = false;  // a slot in any case, to hold a debt
  bool may_sweep = true;    // false on the retry after a sweep
};

/// A share of the keys, under one policy. Not thread-safe.
template <pure_policy Policy>
class key_shard {
  struct rarely_used;

 public:
  using state = typename Policy::state;
  static constexpr std::size_t slot_bytes = sizeof(typename slot_table<state>::slot);

  /// All that a shard allocates for itself.
  using rare_part = std::unique_ptr<rarely_used>;
  static rare_part make_rare_part(key_allowance& allowance) {
    return std::make_unique<rarely_used>(allowance);
  }

  key_shard(const Policy& policy, slot_grid grid, key_allowance& allowance)
      : policy_{policy}, rare_{make_rare_part(allowance)}, table_{grid} {
    for (overflow& each : rare_->overflows) each.shared = budgeted({});
  }

  /// Takes over from `old` under a new policy. The slots in `grid` must be free.
  template <pure_policy Old>
  key_shard(const Policy& policy, slot_grid grid, rare_part rare, key_shard<Old>& old, instant now)
      : policy_{policy},
        rare_{std::move(rare)},
        table_{grid, old.table_, [&](auto kept) { return taken_over(old, std::move(kept), now); }} {
    rare_->overflowed = old.rare_->overflowed;
    rare_->reclaimed_at = old.rare_->reclaimed_at;
    for (std::size_t i = 0; i < overflow_states; ++i) {
      auto& [shared, epoch] = old.rare_->overflows.at(i);
      rare_->overflows.at(i) = {taken_over(old, std::move(shared), now), epoch + 1};
    }
  }

  const Policy& policy() const { return policy_; }
  const slot_grid& grid() const { return table_.grid(); }
  std::uint64_t overflowed() const { return rare_->overflowed; }
  std::size_t live_keys(instant now) const { return table_.count_live(rested_at(now)); }
  std::uint32_t epoch_of(fingerprint key) const { return overflow_of(key).epoch; }

  /// The state that decides for `key`, or null if other shards should be swept first.
  [[gnu::always_inline]] state* state_of(fingerprint key, instant& now, slot_need need) {
    if constexpr (keeps_log) {
      if (allowance().low_on_log_memory() && wants_sweep(now, need)) return nullptr;
    }
    if (state* const own = table_.find(key)) [[likely]] {
      return own;
    }
    // The key may have been dropped as rested at a later instant than this reading.
    now = std::max(now, rare_->reclaimed_at);
    return state_of_newcomer(key, now, need);
  }

  void reset(fingerprint key, instant now) {
    state* const own = table_.find(key);
    if (own == nullptr || policy_.rested(*own, now)) return;
    *own = budgeted({});
    // A log needs no new epoch: the entry that a refund looks for is gone.
    if (!keeps_log) ++overflow_of(key).epoch;
  }

  void sweep(instant now) {
    if (live_keys(now) < table_.occupied()) rebuild(table_.rows(), now);
  }

 private:
  template <pure_policy>
  friend class key_shard;

  static constexpr std::size_t overflow_states = 16;
  static constexpr bool keeps_log = std::same_as<state, call_log>;

  /// Keys without a slot share `shared`. All keys that map here share the epoch, slot or not.
  struct overflow {
    state shared;
    std::uint32_t epoch = 0;
  };

  struct rarely_used {
    explicit rarely_used(key_allowance& bounds) : allowance{&bounds} {}

    key_allowance* allowance;
    instant reclaimed_at;
    std::uint64_t overflowed = 0;
    std::array<overflow, overflow_states> overflows{};
  };

  key_allowance& allowance() const { return *rare_->allowance; }

  /// The low bits chose the shard and the high ones choose the home, so these are independent.
  overflow& overflow_of(fingerprint key) const {
    return rare_->overflows[(key >> 20) % overflow_states];
  }

  auto rested_at(instant now) const {
    return [policy = policy_, now](const state& each) { return policy.rested(each, now); };
  }

  bool wants_sweep(instant now, slot_need need) const {
    return need.may_sweep && allowance().sweep_is_due(now);
  }

  state budgeted(state fresh) const {
    if constexpr (keeps_log) fresh.draw_on(allowance().logs());
    return fresh;
  }

  template <pure_policy Old>
  state taken_over(const key_shard<Old>& old, typename Old::state kept, instant now) const {
    return budgeted(carry_over(old.policy_, std::move(kept), policy_, now));
  }

  [[gnu::noinline]] state* state_of_newcomer(fingerprint key, instant now, slot_need need) {
    state& shared = overflow_of(key).shared;
    if (!need.holds_debt && (need.cost == 0 || need.cost > policy_.largest_cost())) return &shared;
    // A new slot would start from this state, so if this refuses, none is needed.
    if (need.holds_debt || policy_.rested(shared, now) || policy_.check(shared, now, need.cost)) {
      if (!allowance().out_of_slots()) {
        if (state* const own = insert(key, shared, now)) return own;
      } else if (wants_sweep(now, need)) {
        return nullptr;
      }
    }
    ++rare_->overflowed;
    return &shared;
  }

  state* insert(fingerprint key, const state& start, instant now) {
    const table_plan& plan = allowance().plan();
    if (table_.occupied() >= load_limit_) {
      rebuild(plan.next_rows(table_.rows(), live_keys(now)), now);
    }
    const std::size_t position = table_.position_of(key);
    const std::size_t gap = table_.gap_from(position, rested_at(now));
    if (table_[gap].key != 0) {
      rare_->reclaimed_at = now;
    } else if (gap + 1 == table_.size() || !allowance().take_slot()) {
      return nullptr;
    }
    return &table_.insert(position, gap, key, start);
  }

  void rebuild(std::size_t rows, instant now) {
    const std::size_t before = table_.occupied();
    table_.rebuild(rows, rested_at(now));
    load_limit_ = allowance().plan().load_limit(rows);
    if (table_.occupied() == before) return;
    allowance().give_back_slots(before - table_.occupied());
    rare_->reclaimed_at = std::max(now, rare_->reclaimed_at);
  }

  Policy policy_;
  rare_part rare_;
  slot_table<state> table_;
  std::size_t load_limit_ = table_.rows() == 0 ? 0 : allowance().plan().load_limit(table_.rows());
};

}  // namespace dripgate::detail
