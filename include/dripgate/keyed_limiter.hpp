// One limit for each key, in bounded memory.
// Threads: safe from any thread.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>

#include <dripgate/detail/key_table.hpp>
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
class keyed_limiter final : public gate {
 public:
  /// Every key starts rested. It cannot be copied or moved.
  /// Throws std::invalid_argument unless `max_keys` is from 1 to 10^9, and std::system_error if
  /// the address space for them cannot be reserved.
  explicit keyed_limiter(const Policy& policy, keyed_options options = {}, clock_ref clock = {})
      : gate{clock, key_use::required},
        table_{policy, options.max_keys, options.max_log_bytes, clock} {}
  keyed_limiter(const Policy& policy, manual_clock& clock) : keyed_limiter{policy, {}, clock} {}

  /// Takes `cost` from `key` if it fits now. A refusal takes nothing.
  decision try_acquire(key_view key, units cost = 1) {
    return acquire(table_.fingerprint_of(key), cost, std::nullopt);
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
    for (std::size_t i = 0; i < std::min(ahead, all.size()); ++i)
      fetching[i] = table_.fingerprint_of(all[i]);
    instant now;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i % calls_per_reading == 0) now = clock().now();
      const detail::fingerprint key = fetching[i % ahead];
      if (i + ahead < all.size()) fetching[i % ahead] = table_.fingerprint_of(all[i + ahead]);
      answers[i] = acquire(key, costs.empty() ? 1 : costs[i], now);
    }
  }

  /// Whether `cost` would be admitted. It charges nothing, so `remaining()` still includes it.
  decision peek(key_view key, units cost = 1) const {
    return table_.apply(table_.fingerprint_of(key), {}, std::nullopt,
                        [cost](auto& shard, auto& state, instant now) {
                          return shard.policy().check(state, now, cost);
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
    const detail::fingerprint print = table_.fingerprint_of(key);
    table_.reset(print);
    watchers().wake(key_digest{.low = print});
  }

  /// Converts every key, a shard at a time. Until it is done, both tables are in memory.
  /// Throws std::system_error if the address space cannot be reserved, and then changes nothing.
  void set_policy(const Policy& next) { prepare_policy(next)(); }

  /// The policy in force.
  Policy policy() const { return table_.policy(); }

  /// How many keys have a state of their own that is not rested. It reads them all, so call it
  /// seldom.
  std::size_t live_keys() const {
    return table_.sum([this](const auto& shard) { return shard.live_keys(clock().now()); });
  }

  /// How many calls an overflow state has decided. If it rises, raise `max_keys`.
  std::uint64_t overflowed() const {
    return table_.sum([](const auto& shard) { return shard.overflowed(); });
  }

  // For the library's own parts:

  bool ask_now(dripgate::claim& wanted, intent purpose, std::optional<instant> at,
               decision& answer) override {
    const detail::slot_need need{.cost = purpose == intent::acquire ? wanted.cost : 0};
    answer = table_.apply(wanted.key.low, need, at, [&](auto& shard, auto& state, instant now) {
      const std::uint32_t epoch = shard.epoch_of(wanted.key.low);
      return detail::answer_claim(shard.policy(), state, now, epoch, wanted, purpose);
    });
    return true;
  }

  void settle(const dripgate::claim& charged, std::uint64_t actual) override {
    const auto amend = [&](auto& shard, auto& state, instant now) {
      const std::uint32_t epoch = shard.epoch_of(charged.key.low);
      detail::settle_claim(shard.policy(), state, now, epoch, charged, actual);
      return decision{};
    };
    std::ignore =
        table_.apply(charged.key.low, {.holds_debt = actual > charged.cost}, std::nullopt, amend);
  }

  policy_change prepare_policy(const any_policy& next) override {
    return [this, convert = table_.prepare_policy(detail::policy_cast<Policy>(next))] {
      if (convert()) watchers().wake();
    };
  }

 private:
  key_digest digest(key_view key) const override { return {.low = table_.fingerprint_of(key)}; }
  any_policy do_policy() const override { return policy(); }

  [[gnu::always_inline]] decision acquire(detail::fingerprint key, std::uint64_t cost,
                                          std::optional<instant> at) {
    return table_.apply(key, {.cost = cost}, at, [cost](auto& shard, auto& state, instant now) {
      return check_and_charge(shard.policy(), state, now, cost);
    });
  }

  detail::key_table<Policy> table_;
};

}  // namespace dripgate
