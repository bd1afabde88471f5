// The state of a sliding log: when each call was made, and what it cost. Not thread-safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <dripgate/clock.hpp>

namespace dripgate::detail {

/// The bytes that a group of logs may still allocate. Safe from any thread.
class log_budget {
 public:
  explicit log_budget(std::size_t bytes) : left_{bytes} {}

  bool take(std::size_t bytes) {
    std::size_t left = left_.load(std::memory_order_relaxed);
    while (left >= bytes && !left_.compare_exchange_weak(left, left - bytes)) {
    }
    return left >= bytes;
  }
  void give_back(std::size_t bytes) { left_ += bytes; }
  std::size_t left() const { return left_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::size_t> left_;
};

/// Calls in order of time. The newest lies inline, so a log of one call allocates nothing and a
/// sweep can tell a rested log without following a pointer.
///
/// A log that may not grow dates its calls later, until neighbours coincide and merge. They then
/// count for longer, so it may refuse early, but it never admits more.
class call_log {
 public:
  static constexpr std::uint32_t most_entries = 1U << 20;

  struct entry {
    instant at;
    std::uint64_t total = 0;  // of all costs up to this one; may wrap, as only differences count
  };

  call_log() = default;
  call_log(const call_log& other);
  call_log(call_log&& other) noexcept { swap(other); }
  call_log& operator=(call_log other) noexcept {
    swap(other);
    return *this;
  }
  ~call_log() {
    if (ring_ != nullptr) replace_ring(nullptr);
  }

  /// Counts this log's memory, and that of its copies, against `budget`. Call it before it grows.
  void draw_on(log_budget& budget) { budget_ = &budget; }

  /// With the same budget.
  call_log empty_like() const {
    call_log fresh;
    fresh.budget_ = budget_;
    return fresh;
  }

  bool empty() const { return ring_ == nullptr && newest_.total == 0; }
  std::size_t size() const { return empty() ? 0 : older() + 1; }
  instant newest() const { return newest_.at; }
  instant time_of(std::size_t index) const { return at(index).at; }

  /// The cost of the entries from `index` on.
  std::uint64_t cost_from(std::size_t index) const { return newest_.total - total_before(index); }

  /// The first index from `low` on that satisfies `holds`, or `size()`. It gallops, because the
  /// answer is nearly always at the front.
  template <class Predicate>
  std::size_t first_where(std::size_t low, Predicate holds) const {
    const std::size_t end = size();
    std::size_t high = low;
    for (std::size_t step = 1; high < end && !holds(high); step *= 2) {
      low = high + 1;
      high = std::min(high + step, end);
    }
    while (low < high) {
      const std::size_t middle = low + ((high - low) / 2);
      if (holds(middle)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  /// The index of the first entry that is later than `time`, or `size()`.
  std::size_t first_after(instant time) const {
    if (newest_.at <= time) return size();
    if (ring_ != nullptr)
      __builtin_prefetch(ring_ + 3);  // where the next entry of a short log goes
    // Under steady traffic, a call finds that few have expired since the last.
    constexpr std::size_t few = 3;
    for (std::size_t index = 0; index < few; ++index) {
      if (time_of(index) > time) return index;
    }
    return first_where(few, [&](std::size_t index) { return time_of(index) > time; });
  }

  /// A `time` before `newest()` counts as that. All entries lie within `period` of it.
  void append(instant time, std::uint64_t cost, std::chrono::nanoseconds period) {
    if (!empty() && time > newest_.at) {
      const bool has_room =
          (ring_ != nullptr && ring_->size < ring_->capacity) || make_room(period);
      if (has_room && time > newest_.at) ring_->at(ring_->size++) = newest_;
    }
    newest_ = {std::max(time, newest_.at), newest_.total + cost};
  }

  void drop_oldest(std::size_t entries) {
    if (entries == 0) return;
    if (entries >= older()) return keep_newest(cost_from(entries));
    ring_->dropped_total = total_before(entries);
    ring_->head += static_cast<std::uint32_t>(entries);
    ring_->size -= static_cast<std::uint32_t>(entries);
    if (ring_->size < ring_->capacity / 8) resize(ring_->capacity / 4);
  }

  /// Gives the call at `time` another cost; zero removes it, and a new time inserts one.
  void set_cost(instant time, std::uint64_t cost, std::chrono::nanoseconds period);
  std::uint64_t cost_at(instant time) const;

 private:
  /// The header of one allocation; `capacity` entries follow it.
  struct ring {
    std::uint64_t dropped_total = 0;
    std::uint32_t capacity = 0;  // a power of two
    std::uint32_t head = 0;
    std::uint32_t size = 0;

    entry& at(std::size_t index) {
      return reinterpret_cast<entry*>(this + 1)[(head + index) & (capacity - 1)];
    }
  };

  static std::size_t bytes_for(std::uint32_t capacity);

  std::size_t older() const { return ring_ == nullptr ? 0 : ring_->size; }
  const entry& at(std::size_t index) const { return index < older() ? ring_->at(index) : newest_; }
  entry& at(std::size_t index) { return index < older() ? ring_->at(index) : newest_; }
  std::uint64_t total_before(std::size_t index) const {
    if (index > 0) return at(index - 1).total;
    return ring_ == nullptr ? 0 : ring_->dropped_total;
  }
  std::size_t index_of(instant time) const;

  void swap(call_log& other) noexcept {
    std::swap(newest_, other.newest_);
    std::swap(ring_, other.ring_);
    std::swap(budget_, other.budget_);
  }

  void keep_newest(std::uint64_t cost) {
    if (ring_ != nullptr) replace_ring(nullptr);
    newest_.total = cost;
  }

  bool make_room(std::chrono::nanoseconds period);
  void coarsen(std::chrono::nanoseconds grain);
  void erase(std::size_t index);
  bool resize(std::uint32_t capacity);
  ring* copy_of(ring* source, std::uint32_t capacity);
  void replace_ring(ring* next) noexcept;

  entry newest_;
  ring* ring_ = nullptr;  // owned; freed through `replace_ring`, which also repays the budget
  log_budget* budget_ = nullptr;
};

}  // namespace dripgate::detail
