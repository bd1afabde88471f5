// Where the slots of a keyed limiter lie, and how far they may grow.
//
// Keys are split among shards, so that growing moves only a few of them at a time. All shards
// share one reservation of address space, as rows of slots: row 0 of every shard, then row 1 of
// every shard, and so on. Shards grow at about the same pace, so the memory in use is one
// contiguous run, which suits huge pages, and nothing is ever reallocated.
#pragma once

#include <cstddef>
#include <cstdint>

#include <dripgate/detail/key_hasher.hpp>
#include <dripgate/detail/wide.hpp>

namespace dripgate::detail {

inline constexpr std::size_t slots_per_row = 128;

/// The slots of one shard.
struct slot_grid {
  std::byte* first_row = nullptr;
  std::size_t row_stride = 0;
  std::size_t homes = 0;

  /// Probing never wraps, so the last slots are no key's home, and take what spills over.
  static constexpr std::size_t homes_in(std::size_t rows) { return (rows * slots_per_row) - 64; }

  /// Larger fingerprints come first, so an empty slot ends a search just as a smaller one does.
  std::size_t home(fingerprint key) const { return high_half(times(~key, homes)); }

  std::byte* address(std::size_t index, std::size_t slot_bytes) const {
    return first_row + (index / slots_per_row * row_stride) + (index % slots_per_row * slot_bytes);
  }
};

class table_plan {
 public:
  static constexpr std::size_t most_keys = 1'000'000'000;

  /// Throws std::invalid_argument unless `max_keys` is from 1 to `most_keys`.
  explicit table_plan(std::size_t max_keys);

  std::size_t max_keys() const { return max_keys_; }
  std::size_t shards() const { return shards_; }
  std::size_t max_rows() const { return max_rows_; }

  /// How many slots a shard of `rows` may fill before it is rebuilt.
  std::size_t load_limit(std::size_t rows) const;

  /// The rows that a shard should have next, when it is at its load limit with `live` keys.
  std::size_t next_rows(std::size_t rows, std::size_t live) const;

 private:
  std::size_t max_keys_;
  std::size_t shards_;
  std::size_t max_rows_;
};

/// Address space for the largest table of a plan. A page costs memory only once it is written.
class slot_memory {
 public:
  slot_memory(const table_plan& plan, std::size_t slot_bytes);
  slot_memory(const slot_memory&) = delete;
  slot_memory& operator=(const slot_memory&) = delete;
  ~slot_memory();

  slot_grid grid_of(std::size_t shard) const {
    return {.first_row = start_ + (shard * row_bytes_), .row_stride = row_stride_};
  }

 private:
  std::size_t row_bytes_;
  std::size_t row_stride_;
  std::size_t bytes_;
  std::byte* start_;
};

}  // namespace dripgate::detail
