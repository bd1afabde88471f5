// Recent refusals, so that a flood on a drained key hardly reaches the store. It never admits.
// Safe from any thread.
#pragma once

#include <algorithm>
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
  explicit refusal_memory(std::chrono::nanoseconds longest) : longest_{longest} {}

  void remember(const call& answered, instant now) {
    for (std::size_t i = 0; i < answered.claims.size(); ++i) {
      const decision& answer = answered.answers[i];
      // Twins are refused for the sum of their costs, which says nothing of either alone.
      const auto twins =
          std::ranges::count(answered.targets, answered.targets[i].key, &target::key);
      if (answer || twins > 1) continue;
      const std::lock_guard hold{mutex_};
      if (answered.started <= amended_at(answered, i)) continue;
      entries_.resize(size);
      // The store decided some time after the call began, so this is never past the wait's end.
      const instant until = answered.started + std::min(answer.retry_after(), longest_);
      place_of(answered, i) = {identity_of(answered, i), answer, now, until};
    }
  }

  /// Answers the call, if one of its claims is sure to be refused. The others have no say.
  bool refuse(call& wanted) {
    const std::lock_guard hold{mutex_};
    bool refused = false;
    for (std::size_t i = 0; !entries_.empty() && i < wanted.claims.size(); ++i) {
      const entry& known = place_of(wanted, i);
      if (known.claimed == identity_of(wanted, i) && wanted.started < known.until) {
        wanted.answers[i] = known.answer.aged_by(std::max(wanted.started, known.seen) - known.seen);
        refused = true;
      }
    }
    return refused;
  }

  /// After a refund or a reset the key may have room, whatever an earlier call brings back.
  void forget(const call& settled) {
    const std::lock_guard hold{mutex_};
    amended_at(settled, 0) = settled.started;
    if (!entries_.empty()) place_of(settled, 0) = {};
  }

 private:
  static constexpr std::size_t size = 16'384;

  struct identity {
    std::uint64_t limit = 0;
    key_digest key;
    std::uint64_t cost = 0;
    std::uint32_t epoch = 0;

    bool operator==(const identity&) const = default;
  };

  struct entry {
    identity claimed;
    decision answer;
    instant seen;
    instant until;
  };

  static identity identity_of(const call& wanted, std::size_t index) {
    const claim& each = wanted.claims[index];
    return {wanted.targets[index].limit->id(), each.key, each.cost, each.epoch};
  }

  entry& place_of(const call& wanted, std::size_t index) {
    return entries_[(wanted.claims[index].key.high + wanted.targets[index].limit->id()) % size];
  }

  instant& amended_at(const call& wanted, std::size_t index) {
    return amended_at_.at(wanted.claims[index].key.high % amended_at_.size());
  }

  std::chrono::nanoseconds longest_;
  std::mutex mutex_;
  std::vector<entry> entries_;
  std::vector<instant> amended_at_ = std::vector<instant>(1024, instant::min());
};

}  // namespace dripgate::redis::detail
