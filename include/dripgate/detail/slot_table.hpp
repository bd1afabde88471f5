// One shard's map from fingerprints to states. Not thread-safe.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include <dripgate/detail/cpu.hpp>
#include <dripgate/detail/table_layout.hpp>

namespace dripgate::detail {

/// Linear probing with the slots kept in order of fingerprint. A miss then ends as early as a hit,
/// which is what a flood of new keys meets, and a rebuild is two passes in place.
/// The last slot is always empty.
template <class State>
class slot_table {
 public:
  struct slot {
    fingerprint key = 0;
    State state;
  };

  slot_table() = default;
  slot_table(const slot_table&) = delete;
  slot_table& operator=(const slot_table&) = delete;

  ~slot_table() {
    if (!heap_.empty()) return;
    for (std::size_t row = 0; row < rows_; ++row) std::destroy_n(row_at(row), slots_per_row);
  }

  /// Gives it room for `rows`, for the next `rebuild`. It is unchanged if this throws.
  void move_to_heap(std::size_t rows) {
    heap_.resize(rows * slots_per_row);
    grid_.start = reinterpret_cast<std::byte*>(heap_.data());
  }

  /// Likewise, for any number of rows. It stays there.
  void move_to(const slot_grid& reserved) {
    grid_ = {reserved.start, reserved.shard, reserved.shards, grid_.homes};
    for (std::size_t row = 0; row < rows_; ++row) {
      std::uninitialized_move_n(&heap_[row * slots_per_row], slots_per_row, row_at(row));
    }
    heap_ = std::vector<slot>{};
  }

  const slot_grid& grid() const { return grid_; }
  std::size_t rows() const { return rows_; }
  std::size_t size() const { return rows_ * slots_per_row; }
  std::size_t occupied() const { return occupied_; }

  slot& operator[](std::size_t index) const {
    return *reinterpret_cast<slot*>(grid_.address(index, sizeof(slot)));
  }

  /// Where `key` is, or belongs. The table must have rows.
  std::size_t position_of(fingerprint key) const { return search(key).first; }

  [[gnu::always_inline]] State* find(fingerprint key) const {
    if (rows_ == 0) return nullptr;
    slot* const found = search(key).second;
    return found->key == key ? &found->state : nullptr;
  }

  /// The first slot from `index` on whose state is `dead`, as an empty one's is.
  template <class Dead>
  std::size_t gap_from(std::size_t index, Dead dead) const {
    slot* each = &(*this)[index];
    // A run of occupied slots is longer than a search, so the first prefetch has not covered it.
    for (std::size_t line = 2; line < 6 && heap_.empty(); ++line) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(each) + (line * cache_line));
    }
    while (!dead(each->state)) each = next(each, index);
    return index;
  }

  /// Moves the slots from `position` up into `gap`, and puts `key` at `position`.
  State& insert(std::size_t position, std::size_t gap, fingerprint key, State state) {
    if ((*this)[gap].key == 0) ++occupied_;
    while (gap > position) {
      const std::size_t run = std::min(gap - position, gap % slots_per_row);
      slot* const end = &(*this)[gap];
      if (run == 0) *end = std::move((*this)[gap - 1]);
      std::move_backward(end - run, end, end + 1);
      gap -= std::max<std::size_t>(run, 1);
    }
    return ((*this)[position] = {key, std::move(state)}).state;
  }

  /// The key must be there.
  void erase(fingerprint key) {
    std::size_t index = position_of(key);
    for (; (*this)[index + 1].key != 0 && grid_.home((*this)[index + 1].key) <= index; ++index) {
      (*this)[index] = std::move((*this)[index + 1]);
    }
    (*this)[index] = {};
    --occupied_;
  }

  /// `visit` may change the state of the slot that it is given.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t row = 0; row < rows_; ++row) {
      slot* const slots = row_at(row);
      for (std::size_t i = 0; i < slots_per_row; ++i) {
        if (slots[i].key != 0) visit(slots[i]);
      }
    }
  }

  /// An empty slot's state counts as `dead`, too.
  template <class Dead>
  std::size_t count_live(Dead dead) const {
    std::size_t live = 0;
    for (std::size_t row = 0; row < rows_; ++row) {
      const slot* const slots = row_at(row);
      for (std::size_t i = 0; i < slots_per_row; ++i) live += dead(slots[i].state) ? 0U : 1U;
    }
    return live;
  }

  /// Drops the `dead` and spreads the rest over `rows`, which are no fewer than before. It asks
  /// once about each slot.
  template <class Dead>
  void rebuild(std::size_t rows, Dead dead) {
    const std::size_t old_size = size();
    add_rows(rows);
    if (occupied_ == 0) return;
    const slot_grid grid = grid_;  // a copy, which the compiler can keep in registers
    std::array<slot*, table_plan::most_rows> starts;
    for (std::size_t row = 0; row < rows_; ++row) starts[row] = row_at(row);
    const auto at = [&starts](std::size_t index) -> slot& {
      return starts[index / slots_per_row][index % slots_per_row];
    };

    // Packed against the end, every key lies at or after its final place.
    const std::size_t end = size() - 1;
    std::size_t packed = end;
    for (std::size_t i = std::min(old_size, end); i-- > 0;) {
      const bool keep = !dead(at(i).state);
      at(packed - 1) = std::exchange(at(i), {});
      packed -= keep ? 1 : 0;
    }
    if (packed > 0) at(packed - 1) = {};
    occupied_ = end - packed;

    for (std::size_t next_free = 0; packed < end; ++packed) {
      const std::size_t place = std::max(grid.home(at(packed).key), next_free);
      at(place) = std::exchange(at(packed), {});
      next_free = place + 1;
    }
  }

 private:
  [[gnu::always_inline]] std::pair<std::size_t, slot*> search(fingerprint key) const {
    std::size_t index = grid_.home(key);
    slot* found = &(*this)[index];
    // In a crowded table a branch on each slot would mostly be mispredicted.
    constexpr std::size_t at_once = 5;
    if (rows_ > most_rows_on_heap && index % slots_per_row < slots_per_row - at_once) {
      std::size_t larger = 0;
      for (std::size_t i = 0; i < at_once; ++i) larger += found[i].key > key ? 1 : 0;
      index += larger;
      found += larger;
    }
    while (found->key > key) found = next(found, index);
    return {index, found};
  }

  slot* next(slot* current, std::size_t& index) const {
    return ++index % slots_per_row == 0 ? &(*this)[index] : current + 1;
  }

  slot* row_at(std::size_t row) const { return &(*this)[row * slots_per_row]; }

  void add_rows(std::size_t rows) {
    for (; rows_ < rows; ++rows_) {
      if (heap_.empty()) std::uninitialized_value_construct_n(row_at(rows_), slots_per_row);
    }
    if (rows_ > 0) grid_.homes = slot_grid::homes_in(rows_);
  }

  slot_grid grid_;
  std::vector<slot> heap_;
  std::size_t rows_ = 0;
  std::size_t occupied_ = 0;
};

}  // namespace dripgate::detail
