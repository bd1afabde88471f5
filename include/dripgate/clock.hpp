// The two sources of time: the real one, and one that tests move by hand.
// Threads: safe from any thread.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>

#include <dripgate/arguments.hpp>
#include <dripgate/detail/cpu.hpp>
#include <dripgate/detail/wide.hpp>

namespace dripgate {

/// Nanoseconds since the Unix epoch; never before it.
using instant = std::chrono::sys_time<std::chrono::nanoseconds>;

namespace detail {

constexpr std::uint64_t ticks(std::chrono::nanoseconds span) {
  return static_cast<std::uint64_t>(span.count());
}
constexpr std::uint64_t ticks(instant time) { return ticks(time.time_since_epoch()); }

/// It stops at the last instant.
constexpr instant later_by(instant time, std::chrono::nanoseconds span) {
  return span < instant::max() - time ? time + span : instant::max();
}

/// Turns the CPU's counter into time for a quarter of a millisecond, after which the system's
/// clock is consulted again. The scale errs low and the offset only rises, so time never goes back.
struct alignas(cache_line) counter_stint {
  std::atomic<std::uint64_t> start{0};   // in counter ticks
  std::atomic<std::uint64_t> length{0};  // zero while the counter is not to be used
  std::atomic<std::uint64_t> scale{0};   // nanoseconds a tick, times 2^32
  std::atomic<std::int64_t> offset{std::numeric_limits<std::int64_t>::min()};

  std::int64_t scaled(std::uint64_t counter) const {
    return static_cast<std::int64_t>(times(counter, scale.load(std::memory_order_relaxed)) >> 32);
  }
};

extern constinit counter_stint stint;

instant ask_system_and_begin_stint() noexcept;

/// The processor may take this reading a few nanoseconds ahead of the loads before it. Policies
/// give a stale reading no credit, so they can do without the fence in `default_clock::now`.
inline instant unfenced_now() noexcept {
  if (const std::uint64_t length = stint.length.load(std::memory_order_acquire)) [[likely]] {
    const std::uint64_t start = stint.start.load(std::memory_order_acquire);
    const std::uint64_t counter = read_counter();
    if (counter - start < length) [[likely]] {
      const std::int64_t offset = stint.offset.load(std::memory_order_relaxed);
      return instant{std::chrono::nanoseconds{offset + stint.scaled(counter)}};
    }
  }
  return ask_system_and_begin_stint();
}

class alarm_list;

}  // namespace detail

/// Follows CLOCK_BOOTTIME to within 1 ms, plus an offset to Unix time that is read once. So it
/// counts time spent suspended, ignores changes to the date, and never goes back.
struct default_clock {
  /// The time.
  static instant now() noexcept {
    detail::finish_earlier_instructions();
    return detail::unfenced_now();
  }
};

/// A clock for tests. It starts at the Unix epoch, and must outlive whatever reads it.
class manual_clock {
 public:
  /// A clock at the Unix epoch, which cannot be copied.
  manual_clock();
  manual_clock(const manual_clock&) = delete;
  manual_clock& operator=(const manual_clock&) = delete;
  ~manual_clock();

  /// The time.
  instant now() const noexcept { return now_.load(); }

  /// Lets time pass. A throttle on this clock releases each waiter at its exact turn on the way.
  /// Throws std::invalid_argument for a negative span, or past the year 2262.
  void advance(time_span span);

  /// Jumps, as a suspended machine or a stale reading does.
  /// Throws std::invalid_argument for a time before the epoch.
  void set(instant time);

  // For the library's own parts:

  detail::alarm_list& alarms() { return *alarms_; }

 private:
  std::atomic<instant> now_{};
  std::unique_ptr<detail::alarm_list> alarms_;
};

/// Either clock, so that a limiter has the same type in a test as in production.
class clock_ref {
 public:
  /// The default clock. It takes a first reading, so that no decision pays for the set-up.
  clock_ref() noexcept { default_clock::now(); }

  /// A manual clock.
  clock_ref(manual_clock& clock) noexcept : manual_{&clock} {}

  // For the library's own parts:

  instant now() const noexcept {
    if (manual_ != nullptr) [[unlikely]] {
      return manual_->now();
    }
    return detail::unfenced_now();
  }

  manual_clock* manual() const noexcept { return manual_; }

 private:
  manual_clock* manual_ = nullptr;
};

}  // namespace dripgate
