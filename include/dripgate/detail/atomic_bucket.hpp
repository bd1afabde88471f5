// A token bucket and its state, which any number of threads apply without a lock.
#pragma once

#include <atomic>
#include <cstdint>

#include <dripgate/decision.hpp>
#include <dripgate/detail/atomic_word.hpp>
#include <dripgate/detail/cpu.hpp>
#include <dripgate/policy/token_bucket.hpp>

namespace dripgate::detail {

/// The state takes 104 bits of one word, and the rest counts generations of the policy. An even
/// generation is closed: the policy is being changed, or its state lies under a lock. So a caller
/// whose word did not change under it has used the policy that belongs to that word.
class atomic_bucket {
 public:
  /// Sets `answer` to `step(policy, state, generation)` and stores the state if that changed it.
  /// `step` runs again after a lost race. Returns false, having done nothing, if closed.
  template <class Step>
  [[gnu::always_inline]] bool apply(const Step& step, decision& answer) {
    for (int pauses = first_backoff;; pauses = back_off(pauses)) {
      const std::uint64_t high = word_.high();
      const wide word = join_halves(high, word_.low());
      const token_bucket policy{unchecked{}, count_.load(std::memory_order_acquire),
                                period_.load(std::memory_order_acquire),
                                burst_.load(std::memory_order_acquire)};
      if ((word & one_generation) == 0) [[unlikely]] {
        return false;
      }
      if (word_.high() != high) [[unlikely]] {
        continue;
      }
      const wide before = word % one_generation;
      token_bucket::state state{before};
      answer = step(policy, state, static_cast<std::uint32_t>(word / one_generation));
      const wide after = state.full_at.get();
      if (after == before || word_.compare_and_swap(word, word - before + after)) return true;
    }
  }

  // Calls of `open` and `close` alternate, starting with `open`, under the owner's lock.

  void open(const token_bucket& policy, token_bucket::state state) {
    count_.store(policy.count(), std::memory_order_release);
    period_.store(ticks(policy.period()), std::memory_order_release);
    burst_.store(policy.burst(), std::memory_order_release);
    next_generation(state.full_at.get());
  }

  token_bucket::state close() { return {next_generation(0)}; }

 private:
  static constexpr wide one_generation = wide{1} << 104;

  // After a lost race, leaving the cache line to the winner for a while is faster for both.
  static constexpr int first_backoff = 16;
  static constexpr int longest_backoff = 64;

  [[gnu::noinline]] static int back_off(int pauses) {
    for (int i = 0; i < pauses; ++i) pause_briefly();
    return pauses < longest_backoff ? pauses * 2 : pauses;
  }

  /// Replaces the state, and returns the one that it replaced.
  wide next_generation(wide state) {
    while (true) {
      const wide word = join_halves(word_.high(), word_.low());
      const wide before = word % one_generation;
      if (word_.compare_and_swap(word, word - before + one_generation + state)) return before;
    }
  }

  atomic_word word_;
  std::atomic<std::uint64_t> count_{0};
  std::atomic<std::uint64_t> period_{0};
  std::atomic<std::uint64_t> burst_{0};
};

}  // namespace dripgate::detail
