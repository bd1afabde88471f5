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
#include <dripgate/gate.hpp>
#include <dripgate/receipt.hpp>

namespace dripgate {

/// The bounds of a `keyed_limiter`.
struct keyed_options {
  /// The most keys that have a state of their own, up to 10^9. Past it, the lightest are folded
  /// into a floor, which new keys start from. As many keys again can be held.
  std::size_t max_keys = 1'000'000;

  /// The most memory for the entries of all sliding logs. Past it, a log merges calls that are
  /// close in time, and so may refuse early.
  std::size_t max_log_bytes = std::size_t{1} << 30;
};

/// Has the verbs of `limiter`, each with a key. It keeps a 64-bit fingerprint in place of the key.
/// A call may bring a policy of any kind, in place of the limiter's own.
/// It is a template on the kind of its own policy, as `limiter` is.
template <policy_or_any Policy = any_policy>
class keyed_limiter final : public gate {
 public:
  /// Every key starts rested. It cannot be copied or moved.
  /// Throws std::invalid_argument unless `max_keys` is from 1 to 10^9.
  explicit keyed_limiter(const Policy& policy, keyed_options options = {}, clock_ref clock = {})
      : gate{policy, clock, key_use::required},
        table_{policy, options.max_keys, options.max_log_bytes, clock} {}
  keyed_limiter(const Policy& policy, manual_clock& clock) : keyed_limiter{policy, {}, clock} {}

  /// Takes `cost` from `key` if it fits now. A refusal takes nothing.
  /// Throws std::invalid_argument for calls in flight, which need `try_reserve`.
  [[gnu::always_inline]] decision try_acquire(key_view key, units cost = 1)
    requires(!std::same_as<Policy, in_flight>)  // a place needs try_reserve
  {
    check_needs_no_receipt();
    return acquire(fingerprint_of(key), cost, std::nullopt);
  }
  template <policy_or_any Brought>
    requires(!std::same_as<Brought, in_flight>)  // a place needs try_reserve
  decision try_acquire(key_view key, const Brought& policy, units cost = 1) {
    using kind = detail::usual_kind<Brought>;
    const kind* const typed = detail::as_kind<kind>(policy);
    if (typed == nullptr || counts_places()) return try_acquire_all(claim(key, policy, cost));
    const detail::fingerprint print = table_.fingerprint_of(key, detail::index_of_kind<kind>);
    return counted(table_.acquire(print, typed, cost, std::nullopt));
  }

  /// Decides for each key in turn, as `try_acquire` would, and several times as fast on a large
  /// table, since it fetches memory for many keys at once. `costs` is empty for a cost of 1 each.
  /// Throws std::invalid_argument for too few `answers`, the wrong number of `costs`, a null
  /// pointer, or calls in flight.
  template <class Keys>
  void try_acquire_batch(const Keys& keys, std::span<decision> answers,
                         std::span<const std::uint64_t> costs = {}) {
    check_needs_no_receipt();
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
      fetching[i] = fingerprint_of(all[i]);
    instant now;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i % calls_per_reading == 0) now = clock().now();
      const detail::fingerprint key = fetching[i % ahead];
      if (i + ahead < all.size()) fetching[i % ahead] = fingerprint_of(all[i + ahead]);
      answers[i] = acquire(key, costs.empty() ? 1 : costs[i], now);
    }
  }

  /// Whether `cost` would be admitted. It charges nothing, so `remaining()` still includes it.
  decision peek(key_view key, units cost = 1) const { return look(key, {}, cost); }
  decision peek(key_view key, const any_policy& policy, units cost = 1) const {
    if (policy.count() > 0) check_same_measure(policy);
    return look(key, detail::packed_policy{policy}, cost);
  }

  /// Like `try_acquire`, for a cost that the receipt can correct afterwards, or for places in
  /// flight, which it holds until it is dropped.
  receipt try_reserve(key_view key, units estimate = 1) & {
    return try_reserve_all(claim(key, estimate));
  }
  receipt try_reserve(key_view key, const any_policy& policy, units estimate = 1) & {
    return try_reserve_all(claim(key, policy, estimate));
  }

  /// For `try_acquire_all` or a throttle.
  using gate::claim;

  /// Forgets what `key` has used. A hold, places in flight and the floor stay as they are.
  void reset(key_view key) {
    const detail::fingerprint print = fingerprint_of(key);
    table_.reset(print);
    watchers().wake(key_digest{.low = print});
  }

  /// Converts every key that was last charged under the limiter's own policy, a shard at a time.
  /// Throws std::bad_alloc if there is no memory for the keys under another kind, and
  /// std::invalid_argument for a change between a rate and calls in flight. Then nothing changes.
  void set_policy(const Policy& next) { prepare_policy(next)(); }

  /// The policy in force.
  Policy policy() const { return detail::policy_cast<Policy>(table_.policy()); }

  /// How many keys have a state of their own that is not rested. It reads them all, so call it
  /// seldom.
  std::size_t live_keys() const { return table_.live_keys(); }

  /// How many keys were folded, and how many calls found no room. If it rises, raise `max_keys`.
  std::uint64_t overflowed() const { return table_.overflowed(); }

  // For the library's own parts:

  bool ask_now(dripgate::claim& wanted, intent purpose, std::optional<instant> at,
               decision& answer) override {
    table_.ask(wanted, purpose, at, answer);
    return true;
  }

  void settle(const dripgate::claim& charged, std::uint64_t actual) override {
    table_.settle(charged, actual);
  }

  policy_change prepare_policy(const any_policy& next) override {
    check_same_measure(next);
    return [this, convert = table_.prepare_policy(detail::policy_cast<Policy>(next))] {
      if (convert()) watchers().wake();
    };
  }

 private:
  using own_kind = detail::usual_kind<Policy>;

  key_digest digest(key_view key) const override { return {.low = fingerprint_of(key)}; }
  any_policy do_policy() const override { return table_.policy(); }

  [[gnu::always_inline]] detail::fingerprint fingerprint_of(key_view key) const {
    if constexpr (std::same_as<Policy, any_policy>) return table_.fingerprint_of(key);
    return table_.fingerprint_of(key, detail::index_of_kind<own_kind>);
  }

  void check_needs_no_receipt() const {
    static_assert(!std::same_as<Policy, in_flight>, "a place needs a receipt: use try_reserve");
    if (std::same_as<Policy, any_policy> && counts_places()) detail::throw_place_would_leak();
  }

  [[gnu::always_inline]] decision acquire(detail::fingerprint key, std::uint64_t cost,
                                          std::optional<instant> at) {
    return counted(table_.acquire<own_kind>(key, nullptr, cost, at));
  }

  [[gnu::always_inline]] decision counted(const decision& answer) {
    count_call(static_cast<bool>(answer));
    return answer;
  }

  decision look(key_view key, const detail::packed_policy& brought, std::uint64_t cost) const {
    dripgate::claim wanted;
    wanted.key = digest(key);
    wanted.cost = cost;
    wanted.brought = brought;
    decision answer;
    table_.ask(wanted, intent::peek, std::nullopt, answer);
    return answer;
  }

  mutable detail::key_table table_;
};

}  // namespace dripgate
