// A shard behind its lock, whichever kind of policy it holds. Safe from any thread.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>
#include <variant>

#include <dripgate/detail/key_shard.hpp>
#include <dripgate/detail/spin_lock.hpp>
#include <dripgate/policy/any_policy.hpp>

namespace dripgate::detail {

template <policy_or_any Policy>
class alignas(cache_line) locked_shard {
 public:
  locked_shard(const Policy& policy, slot_grid grid, key_allowance& allowance)
      : shard_number_{grid.shard},
        shards_{grid.shards},
        shard_{visit_kind(policy, [&]<class Kind>(const Kind& typed) {
          return any_shard{std::in_place_type<key_shard<Kind>>, typed, grid, allowance};
        })} {}

  /// Runs `action(key_shard)` under the lock.
  template <class Action>
  [[gnu::always_inline]] auto with(const Action& action) {
    const std::lock_guard hold{lock_};
    if constexpr (std::constructible_from<Policy, token_bucket>) {
      // Ahead of the visit, which the compiler would not inline.
      if (auto* const usual = std::get_if<key_shard<token_bucket>>(&shard_)) [[likely]] {
        return action(*usual);
      }
    }
    return std::visit(action, shard_);
  }

  /// Starts to fetch the memory of `key` before the lock is taken, so the two waits overlap.
  [[gnu::always_inline]] void prefetch(fingerprint key) const {
    constexpr std::size_t homes_in_cache = 512;
    constexpr std::size_t searched_bytes = 192;  // a search seldom goes further
    const std::size_t homes = homes_.load(std::memory_order_relaxed);
    if (homes < homes_in_cache) return;
    const slot_grid grid{start_.load(std::memory_order_relaxed), shard_number_, shards_, homes};
    const std::byte* const home =
        grid.address(grid.home(key), slot_bytes_.load(std::memory_order_relaxed));
    for (std::size_t at = 0; at < searched_bytes; at += cache_line) __builtin_prefetch(home + at);
  }

  /// Tells `prefetch` where the slots are now. Call it under the lock.
  template <pure_policy Kind>
  void publish_grid(const key_shard<Kind>& shard) {
    if (homes_.load(std::memory_order_relaxed) == shard.grid().homes) [[likely]] {
      return;
    }
    start_.store(shard.grid().start, std::memory_order_relaxed);
    slot_bytes_.store(key_shard<Kind>::slot_bytes, std::memory_order_relaxed);
    homes_.store(shard.grid().homes, std::memory_order_relaxed);
  }

  /// Moves the keys to `grid`, under a new policy.
  template <pure_policy Next>
  void set_policy(const Next& policy, slot_grid grid, typename key_shard<Next>::rare_part rare,
                  clock_ref clock) {
    const std::lock_guard hold{lock_};
    const auto take_over = [&](auto& old) {
      return key_shard<Next>{policy, grid, std::move(rare), old, clock.now()};
    };
    key_shard<Next> next = std::visit(take_over, shard_);
    homes_.store(0, std::memory_order_relaxed);
    publish_grid(shard_.template emplace<key_shard<Next>>(std::move(next)));
  }

 private:
  template <class Kind>
  using shard_of = key_shard<Kind>;
  using any_shard = typename per_kind<shard_of, Policy>::type;

  // Apart from the lock, whose cache line passes from core to core.
  std::atomic<std::byte*> start_{nullptr};
  std::size_t shard_number_;
  std::size_t shards_;
  std::atomic<std::size_t> homes_{0};
  std::atomic<std::size_t> slot_bytes_{0};
  any_shard shard_;

  alignas(cache_line) spin_lock lock_;
};

}  // namespace dripgate::detail
