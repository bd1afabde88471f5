#include <dripgate/detail/table_layout.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <new>
#include <stdexcept>

namespace dripgate::detail {
namespace {

// Rebuilding a shard of this many keys takes about a quarter of a millisecond.
constexpr std::size_t most_keys_per_shard = 40'000;
// Enough that threads seldom meet, unless there are too few keys to fill a row of each.
constexpr std::size_t usual_shards = 64;

// In slots over all shards. Small tables trade memory for short searches and few rebuilds.
constexpr std::size_t sparse_below = std::size_t{1} << 18;
constexpr std::size_t doubling_below = std::size_t{1} << 20;

constexpr std::size_t huge_page = std::size_t{2} << 20;

std::size_t checked(std::size_t max_keys) {
  if (max_keys == 0 || max_keys > table_plan::most_keys) {
    throw std::invalid_argument{"max_keys must be from 1 to 10^9"};
  }
  return max_keys;
}

std::size_t shards_for(std::size_t max_keys) {
  return std::max(std::bit_ceil((max_keys + most_keys_per_shard - 1) / most_keys_per_shard),
                  std::min(usual_shards, std::bit_ceil(max_keys / 32)));
}

std::size_t whole_blocks(std::size_t rows) {
  const std::size_t block = block_at(rows * slots_per_row) / slots_per_row;
  return (rows + block - 1) / block * block;
}

/// A full table is at most 80% loaded, and less where small shards vary: seven deviations fit.
std::size_t rows_for(std::size_t keys_per_shard) {
  const auto mean = static_cast<double>(keys_per_shard + 1);
  const double homes = std::max(mean / 0.8, (mean + (7 * std::sqrt(mean))) / 0.85);
  return whole_blocks(((static_cast<std::size_t>(homes) + slots_per_row) / slots_per_row) + 1);
}

std::byte* reserve(std::size_t bytes) {
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc{};
  return static_cast<std::byte*>(start);
}

}  // namespace

table_plan::table_plan(std::size_t max_keys)
    : max_keys_{checked(max_keys)},
      shards_{shards_for(max_keys)},
      max_rows_{rows_for(max_keys / shards_)} {}

std::size_t table_plan::load_limit(std::size_t rows) const {
  const std::size_t homes = slot_grid::homes_in(rows);
  if (rows == max_rows_) return homes * 90 / 100;
  return homes * shards_ < sparse_below ? homes / 2 : homes * 80 / 100;
}

std::size_t table_plan::next_rows(std::size_t rows, std::size_t live) const {
  if (rows == 0) return 1;
  const std::size_t slots = rows * slots_per_row * shards_;
  if (live < load_limit(rows) * (slots < sparse_below ? 2 : 3) / 4) return rows;
  const std::size_t next = slots < doubling_below ? rows * 2 : whole_blocks(rows + (rows / 4));
  // A last small step would cost as much as a large one.
  return next + (next / 8) > max_rows_ ? max_rows_ : next;
}

std::size_t table_plan::rows_for_keys(std::size_t keys) const {
  std::size_t rows = std::min<std::size_t>(2, max_rows_);  // one row spills too easily
  while (rows < max_rows_ && load_limit(rows) <= keys) rows = next_rows(rows, keys);
  return rows;
}

slot_memory::slot_memory(const table_plan& plan, std::size_t slot_bytes)
    : shards_{plan.shards()},
      bytes_{shards_ * plan.max_rows() * slots_per_row * slot_bytes},
      start_{reserve(bytes_)} {
  // Only advice, and not for the start, so that a table with few keys stays small.
  if (bytes_ > huge_page) madvise(start_ + huge_page, bytes_ - huge_page, MADV_HUGEPAGE);
}

slot_memory::~slot_memory() { munmap(start_, bytes_); }

}  // namespace dripgate::detail
