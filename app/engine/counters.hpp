// Counts that many threads raise without sharing a cache line, and that a scrape adds up.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace dripgate::app {

template <std::size_t Size>
class counters {
 public:
  explicit counters(std::size_t workers) : rows_(workers) {}

  /// Only that worker may call this, so it needs no locked instruction.
  void add(std::size_t worker, std::size_t which, std::int64_t amount = 1) {
    std::atomic<std::int64_t>& cell = rows_[worker].cells.at(which);
    cell.store(cell.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }

  std::int64_t total(std::size_t which) const {
    std::int64_t sum = 0;
    for (const row& each : rows_) sum += each.cells.at(which).load(std::memory_order_relaxed);
    return sum;
  }

 private:
  struct alignas(64) row {
    std::array<std::atomic<std::int64_t>, Size> cells{};
  };

  std::vector<row> rows_;
};

}  // namespace dripgate::app
