// How long requests took. Each worker counts its own, and a scrape adds them up.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "engine/counters.hpp"

namespace dripgate::app {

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
