// A share of a limiter's keys. A key has at most one slot, in the table of the kind that last wrote
// it. Use it under its lock, except for `prefetch`.
//
// Only the usual call is here. src/keys/shard_calls.cpp decides the others, and shard_room.cpp
// gives out slots and takes them back.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <tuple>

#include <dripgate/claim.hpp>
#include <dripgate/detail/spin_lock.hpp>
#include <dripgate/detail/table_commons.hpp>

namespace dripgate::detail {

/// What a call needs before it can be tried again. It has changed nothing.
enum class lack : std::uint8_t { nothing, slot, policy_id, side_room };

class alignas(cache_line) key_shard {
 public:
  key_shard(const any_policy& policy, std::size_t number, table_commons& commons);
  key_shard(const key_shard&) = delete;
  key_shard& operator=(const key_shard&) = delete;
  ~key_shard();

  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }

  /// Starts to fetch the memory of `key` before the lock is taken, so the two waits overlap.
  [[gnu::always_inline]] void prefetch(fingerprint key, std::size_t kind) const {
    constexpr std::size_t searched_bytes = 192;  // a search seldom goes further
    const published_grid& slots = published_[kind];
    const std::size_t homes = slots.homes.load(std::memory_order_relaxed);
    if (homes == 0) return;  // it is small, and so in the cache
    const slot_grid grid{slots.start.load(std::memory_order_relaxed), number_, shards_, homes};
    const std::byte* const home = grid.address(grid.home(key), slot_sizes[kind]);
    for (std::size_t at = 0; at < searched_bytes; at += cache_line) __builtin_prefetch(home + at);
  }

  /// Runs `step(policy, state)`, which says whether it charged, if the key was last written under
  /// this very policy and has nothing beside its slot. `brought` is null for the limiter's own
  /// policy. A new key may be given a slot for a step that will charge `cost`.
  template <pure_policy Kind, class Step>
  [[gnu::always_inline]] bool apply_as_usual(fingerprint key, const Kind* brought,
                                             std::uint64_t cost, instant now, const Step& step) {
    const Kind* const policy = brought != nullptr ? brought : policy_.get_if<Kind>();
    kept_state<Kind>* kept = table<Kind>().find(key);
    if (policy == nullptr || has_notes_) return false;
    if (kept == nullptr) [[unlikely]] {
      if (brought == nullptr) kept = insert_if_unused(key, *policy, cost, now);
      if (kept == nullptr) return false;
    }
    if (std::same_as<Kind, sliding_log> && commons_->low_on_log_memory()) return false;
    const policy_id id = kept->writer();
    if ((id == own_policy) != (brought == nullptr)) return false;
    if (brought != nullptr && commons_->policies()[id] != packed_policy{*brought}) return false;
    auto&& state = kept->open(*policy);
    if (step(*policy, state)) kept->stamp(*policy, id, state, now);
    return true;
  }

  lack ask(claim& wanted, intent purpose, instant now, decision& answer);
  lack settle(const claim& charged, std::uint64_t actual, instant now);
  void reset(fingerprint key, instant now);

  /// The answer to a call for which no room could be made.
  decision refuse_for_room(const packed_policy& brought, instant now);

  /// Gets the memory that `set_policy` will need. Throws std::bad_alloc.
  void prepare_policy(const any_policy& next, instant now);

  /// It cannot fail: keys that find no room are folded.
  void set_policy(const any_policy& next, instant now);

  /// Drops the keys that are rested.
  void sweep(instant now);

  /// Drops the lightest keys into the floors.
  void fold(instant now);

  /// Tells the registry's census of every policy that a slot names.
  void report_policies();

  std::size_t live_keys(instant now) const;
  std::uint64_t overflowed() const { return overflowed_; }

 private:
  template <pure_policy Kind>
  class call;
  struct side_tables;

  struct published_grid {
    std::atomic<std::byte*> start{nullptr};
    std::atomic<std::size_t> homes{0};
  };

  template <class Kinds>
  struct for_kinds;
  template <class... Kinds>
  struct for_kinds<std::variant<Kinds...>> {
    using tables = std::tuple<table_of<Kinds>...>;
    static constexpr std::array sizes{slot_bytes<Kinds>...};

    template <class Visit>
    static void each(const Visit& visit) {
      (visit.template operator()<Kinds>(), ...);
    }
  };
  using kinds = for_kinds<any_policy::kinds>;
  static constexpr auto slot_sizes = kinds::sizes;

  template <pure_policy Kind>
  table_of<Kind>& table() {
    return std::get<table_of<Kind>>(tables_);
  }
  template <pure_policy Kind>
  const table_of<Kind>& table() const {
    return std::get<table_of<Kind>>(tables_);
  }

  template <pure_policy Kind>
  Kind writer_of(const kept_state<Kind>& kept) const {
    if (kept.writer() != own_policy)
      return commons_->policies()[kept.writer()].template get<Kind>();
    const Kind* const own = policy_.get_if<Kind>();
    // An empty slot has no writer, and is rested under any.
    return own != nullptr ? *own : Kind{unchecked{}, 1, ticks(std::chrono::days{1}), 1};
  }

  template <pure_policy Kind>
  lack ask_policy(const Kind& policy, claim& wanted, intent purpose, instant now, decision& answer);
  lack ask_beside_hold(claim& wanted, intent purpose, instant now, decision& answer);
  lack hold(fingerprint key, instant until, instant now);

  template <pure_policy Kind>
  auto rested_at(instant now) const;
  template <pure_policy Kind>
  kept_state<Kind>* insert(fingerprint key, bool has_slot, instant now);
  // Unconstrained, since compilers disagree on how a constraint shows in a symbol's name.
  template <class Kind>
  kept_state<Kind>* insert_if_unused(fingerprint key, const Kind& policy, std::uint64_t cost,
                                     instant now);
  template <pure_policy Kind>
  void grow(std::size_t rows, instant now);
  template <pure_policy Kind>
  bool try_to_grow(std::size_t rows, instant now);
  template <pure_policy Kind, class Dead>
  void rebuild(std::size_t rows, const Dead& dead, instant now);
  template <pure_policy Old, pure_policy Next>
  void convert(const Old& old, const Next& next, instant now);
  std::size_t occupied() const;
  template <pure_policy Kind>
  std::size_t occupied_by_others() const {
    return kinds_with_rows_ == 1U << index_of_kind<Kind> ? 0
                                                         : occupied() - table<Kind>().occupied();
  }
  double light_load(instant now) const;

  // Apart from the lock, whose cache line passes from core to core.
  std::size_t number_;
  std::size_t shards_;
  std::array<published_grid, kind_count> published_;
  table_commons* commons_;
  any_policy policy_;
  bool has_notes_ = false;  // a hold, or carried use
  kinds::tables tables_;
  std::unique_ptr<side_tables> side_;

  alignas(cache_line) spin_lock lock_;
  instant reclaimed_at_;
  bool gave_receipts_ = false;    // until then, no reset needs to be remembered
  unsigned kinds_with_rows_ = 0;  // a bit for each
  std::uint64_t overflowed_ = 0;
  std::array<std::size_t, kind_count> load_limits_{};
};

}  // namespace dripgate::detail
