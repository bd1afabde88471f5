// Counts that many threads raise without sharing a cache line, and that a scrape adds up.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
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

class latency_histogram {
 public:
  using microseconds = std::chrono::microseconds;
  static constexpr std::array<std::int64_t, 11> bounds_in_us{
      100, 500, 1'000, 5'000, 10'000, 50'000, 100'000, 500'000, 1'000'000, 5'000'000, 30'000'000};

  explicit latency_histogram(std::size_t workers) : cells_{workers} {}

  void observe(std::size_t worker, std::chrono::nanoseconds latency) {
    const std::int64_t us = std::chrono::ceil<microseconds>(latency).count();
    const auto bucket = std::ranges::lower_bound(bounds_in_us, us) - bounds_in_us.begin();
    cells_.add(worker, static_cast<std::size_t>(bucket));
    cells_.add(worker, sum_cell, us);
  }

  /// The bucket after the last bound takes all the rest.
  std::int64_t in_bucket(std::size_t bucket) const { return cells_.total(bucket); }
  microseconds sum() const { return microseconds{cells_.total(sum_cell)}; }

 private:
  static constexpr std::size_t sum_cell = bounds_in_us.size() + 1;

  counters<sum_cell + 1> cells_;
};

}  // namespace dripgate::app
