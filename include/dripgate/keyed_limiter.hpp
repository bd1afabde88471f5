// One limit for each key, in bounded memory.
// Threads: safe from any thread.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include <dripgate/detail/key_hasher.hpp>
#include <dripgate/detail/locked_shard.hpp>
#include <dripgate/detail/steps.hpp>
#include <dripgate/gate.hpp>
#include <dripgate/receipt.hpp>

namespace dripgate {

/// The bounds of a `keyed_limiter`.
struct keyed_options {
  /// The most keys that have a state of their own, up to 10^9. No live key is ever evicted:
  /// further keys share overflow states, under the same policy, until others have rested.
  std::size_t max_keys = 1'000'000;

  /// The most memory for the entries of all sliding logs. Past it, a log merges calls that are
  /// close in time, and so may refuse early.
  std::size_t max_log_bytes = std::size_t{1} << 30;
};

/// Has the verbs of `limiter`, each with a key. It keeps a 64-bit fingerprint in place of the key.
/// It is a template, as `limiter` is.
template <policy_or_any Policy = any_policy>
class keyed_limiter final : public local_gate {
 public:
  /// Every key starts rested. It cannot be copied or moved.
  /// Throws std::invalid_argument unless `max_keys` is from 1 to 10^9, and std::system_error if
  /// the address space for them cannot be reserved.
  explicit keyed_limiter(const Policy& rule, keyed_options options = {}, clock_ref clock = {})
      : local_gate{clock, key_use::required},
        allowance_{options.max_keys, options.max_log_bytes},
        policy_{rule},
        memory_{memory_for(rule)},
        swept_at_(allowance_.plan().shards()),
        shards_(allowance_.plan().shards()) {
    for (std::size_t i = 0; i < shards_.size(); ++i) {
      shards_[i].emplace(rule, memory_->grid_of(i), allowance_);
    }
  }
  keyed_limiter(const Policy& rule, manual_clock& clock) : keyed_limiter{rule, {}, clock} {}

  /// Takes `cost` from `key` if it fits now. A refusal takes nothing.
  decision try_acquire(key_view key, units cost = 1) {
    return acquire(prefetched(key), cost, std::nullopt);
  }

  /// Decides for each key in turn, as `try_acquire` would, and several times as fast on a large
  /// table, since it fetches memory for many keys at once. `costs` is empty for a cost of 1 each.
  /// Throws std::invalid_argument for too few `answers`, the wrong number of `costs`, or a null
  /// pointer.
  template <class Keys>
  void try_acquire_batch(const Keys& keys, std::span<decision> answers,
                         std::span<const std::uint64_t> costs = {}) {
    const std::span all{keys};
    if (answers.size() < all.size() || (!costs.empty() && costs.size() != all.size())) {
      throw std::invalid_argument{
          "a batch needs room for an answer to each key, and either no costs or one for each key"};
    }
    if constexpr (std::is_pointer_v<typename decltype(all)::value_type>) {
      for (const char* const each : all) std::ignore = text_view{each};  // before any is charged
    }
    constexpr std::size_t ahead = 16;
    constexpr std::size_t calls_per_reading = 64;
    std::array<detail::fingerprint, ahead> fetching{};
    for (std::size_t i = 0; i < std::min(ahead, all.size()); ++i) fetching[i] = prefetched(all[i]);
    instant now;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i % calls_per_reading == 0) now = clock().now();
      const detail::fingerprint key = fetching[i % ahead];
      if (i + ahead < all.size()) fetching[i % ahead] = prefetched(all[i + ahead]);
      answers[i] = acquire(key, costs.empty() ? 1 : costs[i], now);
    }
  }

  /// Whether `cost` would be admitted. It charges nothing, so `remaining()` still includes it.
  decision peek(key_view key, units cost = 1) const {
    return apply(prefetched(key), {}, std::nullopt, [cost](auto& shard, auto& state, instant now) {
      return shard.rule().check(state, now, cost);
    });
  }

  /// Like `try_acquire`, for a cost that the receipt can correct afterwards.
  receipt try_reserve(key_view key, units estimate) & {
    return try_reserve_all(claim(key, estimate));
  }

  /// A claim on `cost` from `key`, for `try_acquire_all` or a throttle. It takes nothing by itself.
  dripgate::claim claim(key_view key, units cost = 1) & { return make_claim(digest(key), cost); }

  /// Forgets what `key` has used. An overflow state is shared, and so is left alone.
  void reset(key_view key) {
    const detail::fingerprint print = prefetched(key);
    shard_of(print).with([&](auto& shard) { shard.reset(print, clock().now()); });
  }

  /// Converts every key, a shard at a time. Until it is done, both tables are in memory.
  /// Throws std::system_error if the address space cannot be reserved.
  void set_policy(const Policy& next) {
    const std::lock_guard hold{policy_mutex_};
    if (next != policy_) {
      std::unique_ptr memory = memory_for(next);
      for (std::size_t i = 0; i < shards_.size(); ++i) {
        detail::visit_kind(next, [&](const auto& rule) {
          shards_[i]->set_policy(rule, memory->grid_of(i), clock());
        });
      }
      memory_ = std::move(memory);
    }
    policy_ = next;
  }

  /// The policy in force.
  Policy policy() const {
    const std::lock_guard hold{policy_mutex_};
    return policy_;
  }

  /// How many keys have a state of their own that is not rested. It reads them all, so call it
  /// seldom.
  std::size_t live_keys() const {
    return sum([this](const auto& shard) { return shard.live_keys(clock().now()); });
  }

  /// How many calls an overflow state has decided. If it rises, raise `max_keys`.
  std::uint64_t overflowed() const {
    return sum([](const auto& shard) { return shard.overflowed(); });
  }

  // For the library's own parts:

  decision ask(dripgate::claim& wanted, intent purpose, std::optional<instant> at) override {
    const detail::slot_need need{.cost = purpose == intent::acquire ? wanted.cost : 0};
    return apply(wanted.key.low, need, at, [&](auto& shard, auto& state, instant now) {
      const std::uint32_t epoch = shard.epoch_of(wanted.key.low);
      return detail::answer_claim(shard.rule(), state, now, epoch, wanted, purpose);
    });
  }

  void settle(const dripgate::claim& charged, std::uint64_t actual) override {
    const auto amend = [&](auto& shard, auto& state, instant now) {
      const std::uint32_t epoch = shard.epoch_of(charged.key.low);
      detail::settle_claim(shard.rule(), state, now, epoch, charged, actual);
      return decision{};
    };
    std::ignore =
        apply(charged.key.low, {.regardless = actual > charged.cost}, std::nullopt, amend);
  }

  void replace_policy(const any_policy& next) override {
    set_policy(detail::policy_cast<Policy>(next));
  }
  any_policy current_policy() const override { return policy(); }

 private:
  using shard_type = detail::locked_shard<Policy>;

  key_digest digest(key_view key) const override { return {.low = prefetched(key)}; }

  std::unique_ptr<detail::slot_memory> memory_for(const Policy& rule) const {
    return detail::visit_kind(rule, [this]<class Kind>(const Kind&) {
      return std::make_unique<detail::slot_memory>(allowance_.plan(),
                                                   detail::key_shard<Kind>::slot_bytes);
    });
  }

  shard_type& shard_of(detail::fingerprint key) const { return *shards_[key & shard_mask_]; }

  [[gnu::always_inline]] detail::fingerprint prefetched(key_view key) const {
    const detail::fingerprint print = key.visit(hash_);
    shard_of(print).prefetch(print);
    return print;
  }

  [[gnu::always_inline]] decision acquire(detail::fingerprint key, std::uint64_t cost,
                                          std::optional<instant> at) {
    return apply(key, {.cost = cost}, at, [cost](auto& shard, auto& state, instant now) {
      return check_and_charge(shard.rule(), state, now, cost);
    });
  }

  /// Runs `step(shard, state, now)` on the state that decides for `key`, under its lock.
  template <class Step>
  [[gnu::always_inline]] decision apply(detail::fingerprint key, detail::slot_need need,
                                        std::optional<instant> at, const Step& step) const {
    shard_type& locked = shard_of(key);
    decision answer;
    const auto attempt = [&](auto& shard) __attribute__((always_inline)) {
      instant now = at ? *at : clock().now();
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

  /// Drops rested keys, shard after shard, until there is room. A shard rests between sweeps for
  /// a time that grows with the table, so a flood cannot make sweeping the main work.
  [[gnu::noinline]] void sweep_for_room() const {
    constexpr std::size_t most_keys_per_call = 100'000;
    constexpr std::chrono::nanoseconds rest_per_key{100};
    const std::size_t max_keys = allowance_.plan().max_keys();
    const std::lock_guard hold{sweep_mutex_};
    const instant now = clock().now();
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

  template <class Count>
  std::uint64_t sum(const Count& count) const {
    std::uint64_t total = 0;
    for (auto& shard : shards_) total += shard->with(count);
    return total;
  }

  mutable detail::key_allowance allowance_;
  detail::key_hasher hash_;

  mutable std::mutex policy_mutex_;
  Policy policy_;
  std::unique_ptr<detail::slot_memory> memory_;

  mutable std::mutex sweep_mutex_;
  mutable std::vector<std::optional<instant>> swept_at_;
  mutable std::size_t next_to_sweep_ = 0;

  // Last, since their states lie in `memory_` and draw on `allowance_`.
  mutable std::vector<std::optional<shard_type>> shards_;
  std::size_t shard_mask_ = shards_.size() - 1;
};

}  // namespace dripgate
