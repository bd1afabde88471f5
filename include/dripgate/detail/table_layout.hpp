// Where the slots of a keyed limiter lie, and how far they may grow.
//
// Keys are split among shards, so that growing moves only a few of them at a time. A small shard
// has its slots on the heap. Large ones share one reservation of address space, in blocks: the
// first block of every shard, then the second of every shard, and so on. Shards grow at about the
// same pace, so the memory in use is one contiguous run, which suits huge pages, and is never
// reallocated. Blocks grow with the table, eight to each doubling, so one shard's growth touches
// only a few new pages.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <dripgate/detail/key_hasher.hpp>
#include <dripgate/detail/wide.hpp>

namespace dripgate::detail {

/// The smallest block. A row's slots are always contiguous.
inline constexpr std::size_t slots_per_row = 64;

inline constexpr std::size_t most_rows_on_heap = 16;

/// The size of the block that holds the slot at `index`.
constexpr std::size_t block_at(std::size_t index) {
  return std::size_t{1} << (60 - __builtin_clzll(index | (8 * slots_per_row)));
}

/// The slots of one shard.
struct slot_grid {
  std::byte* start = nullptr;
  std::size_t shard = 0;
  std::size_t shards = 1;
  std::size_t homes = 0;

  /// Probing never wraps, so the last slots are no key's home, and take what spills over.
  static constexpr std::size_t homes_in(std::size_t rows) {
    return (rows * slots_per_row) - std::min(rows * slots_per_row / 4, slots_per_row);
  }

  /// Larger fingerprints come first, so an empty slot ends a search just as a smaller one does.
  std::size_t home(fingerprint key) const { return high_half(times(~key, homes)); }

  std::byte* address(std::size_t index, std::size_t slot_bytes) const {
    const std::size_t block = block_at(index);
    const std::size_t within = index & (block - 1);
    return start + ((((index - within) * shards) + (shard * block) + within) * slot_bytes);
  }
};

class table_plan {
 public:
  static constexpr std::size_t most_keys = 1'000'000'000;
  static constexpr std::size_t most_rows = 1024;  // a shard holds about 40,000 keys at most

  /// Throws std::invalid_argument unless `max_keys` is from 1 to `most_keys`.
  explicit table_plan(std::size_t max_keys);

  std::size_t max_keys() const { return max_keys_; }
  std::size_t shards() const { return shards_; }
  std::size_t max_rows() const { return max_rows_; }

  std::size_t most_in_a_shard() const { return most_in_a_shard_; }

  /// The fewest rows in which so many keys stay below the load limit.
  std::size_t rows_for_keys(std::size_t keys) const;

  /// How many slots a shard of `rows` may fill before it is rebuilt.
  std::size_t load_limit(std::size_t rows) const;

  /// The rows that a shard should have next, when it is at its load limit with `live` keys.
  std::size_t next_rows(std::size_t rows, std::size_t live) const;

 private:
  std::size_t max_keys_;
  std::size_t shards_;
  std::size_t max_rows_;
  std::size_t most_in_a_shard_ = load_limit(max_rows_);
};

/// Address space for the largest table of a plan. A page costs memory only once it is written.
class slot_memory {
 public:
  /// Throws std::bad_alloc.
  slot_memory(const table_plan& plan, std::size_t slot_bytes);
  slot_memory(const slot_memory&) = delete;
  slot_memory& operator=(const slot_memory&) = delete;
  ~slot_memory();

  slot_grid grid_of(std::size_t shard) const {
    return {.start = start_, .shard = shard, .shards = shards_};
  }

 private:
  std::size_t shards_;
  std::size_t bytes_;
  std::byte* start_;
};

}  // namespace dripgate::detail
