// Recent refusals, so that a flood on a drained key hardly reaches the store. It never admits.
// Safe from any thread.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <vector>

#include <dripgate/all_or_nothing.hpp>

#include "redis/limits/call.hpp"
#include "redis/limits/shared_limit.hpp"

namespace dripgate::redis::detail {

class refusal_memory {
 public:
  explicit refusal_memory(std::chrono::nanoseconds longest)
      : longest_{std::min(longest, max_period)} {}

  void remember(const call& answered, instant now) {
    for (std::size_t i = 0; i < answered.claims.size(); ++i) {
      const decision& answer = answered.answers[i];
      if (answer || answer.counts_places()) continue;  // a place may be freed at any time
      // Twins are refused for the sum of their costs, which says nothing of either alone.
      const auto twins =
          std::ranges::count(answered.targets, answered.targets[i].key, &target::key);
      if (twins > 1) continue;
      const std::lock_guard hold{mutex_};
      if (answered.started <= amended_at(answered, i)) continue;
      entries_.resize(size);
      // The store decided some time after the call began, so this is never past the wait's end.
      const auto asking_took = now - answered.started;
      const instant until =
          answered.started +
          std::min(answer.retry_after(), asking_took + longest_for(*answered.targets[i].limit));
      const identity claimed = identity_of(answered, i);
      place_of(claimed) = {claimed, answer, now, until};
      last_until_ = std::max(last_until_.load(), until);
    }
  }

  /// Says whether `wanted` is sure to be refused.
  bool refuses(const shared_limit& limit, const any_policy& policy, const claim& wanted,
               instant now, decision& answer) {
    if (now >= last_until_.load(std::memory_order_acquire)) return false;
    const identity claimed = identity_of(limit, policy, wanted);
    const std::lock_guard hold{mutex_};
    const entry& known = place_of(claimed);
    if (known.claimed != claimed || now >= known.until) return false;
    answer = known.answer.aged_by(std::max(now, known.seen) - known.seen);
    return true;
  }

  /// After a refund or a reset the key may have room, whatever an earlier call brings back.
  void forget(const call& settled) {
    const std::lock_guard hold{mutex_};
    amended_at(settled, 0) = settled.started;
    if (!entries_.empty()) place_of(identity_of(settled, 0)) = {};
  }

 private:
  static constexpr std::size_t size = 16'384;

  struct identity {
    std::uint64_t limit = 0;
    key_digest key;
    std::uint64_t cost = 0;
    dripgate::detail::packed_policy policy;

    bool operator==(const identity&) const = default;
  };

  struct entry {
    identity claimed;
    decision answer;
    instant seen;
    instant until;
  };

  static identity identity_of(const shared_limit& limit, const any_policy& policy,
                              const claim& wanted) {
    return {limit.id(), wanted.key, wanted.cost, dripgate::detail::packed_policy{policy}};
  }
  static identity identity_of(const call& wanted, std::size_t index) {
    const target& of = wanted.targets[index];
    return identity_of(*of.limit, of.policy, wanted.claims[index]);
  }

  /// Another process may give back the rest of a lease at any time.
  std::chrono::nanoseconds longest_for(const shared_limit& limit) const {
    return limit.leases() != nullptr ? std::min(longest_, limit.leases()->term() / 4) : longest_;
  }

  entry& place_of(const identity& claimed) {
    return entries_[(claimed.key.high + claimed.limit) % size];
  }

  instant& amended_at(const call& wanted, std::size_t index) {
    return amended_at_.at(wanted.claims[index].key.high % amended_at_.size());
  }

  std::chrono::nanoseconds longest_;
  std::atomic<instant> last_until_{instant::min()};  // which spares the lock while none is refused
  std::mutex mutex_;
  std::vector<entry> entries_;
  std::vector<instant> amended_at_ = std::vector<instant>(1024, instant::min());
};

}  // namespace dripgate::redis::detail
