#include <dripgate/clock.hpp>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <string>

namespace dripgate::detail {

constinit counter_stint stint;

namespace {

// All in nanoseconds. A stint's length plus the allowed lead stays under the promised 1 ms.
constexpr std::int64_t stint_time = 250'000;
constexpr std::int64_t allowed_lead = 200'000;
constexpr std::int64_t calibration_time = 2'000'000;

// The scale is set this much low, which is more than NTP's usual slew of up to 1/2000.
constexpr std::uint64_t scale_margin = 1024;

std::int64_t read_system(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return (std::int64_t{time.tv_sec} * 1'000'000'000) + time.tv_nsec;
}

std::uint64_t fenced_counter() {
  finish_earlier_instructions();
  return read_counter();
}

bool kernel_keeps_time_by_counter() {
  if (!is_tuned_for_cpu()) return false;
  std::string source;
  std::ifstream{"/sys/devices/system/clocksource/clocksource0/current_clocksource"} >> source;
  return source == counter_name;
}

std::int64_t raise(std::atomic<std::int64_t>& value, std::int64_t at_least) {
  std::int64_t seen = value.load();
  while (seen < at_least && !value.compare_exchange_weak(seen, at_least)) {
  }
  return std::max(seen, at_least);
}

/// A reading of CLOCK_MONOTONIC, which like the counter may stand still in a suspend, and the
/// counter on either side of it.
struct bracket {
  std::uint64_t before = fenced_counter();
  std::int64_t time = read_system(CLOCK_MONOTONIC);
  std::uint64_t after = fenced_counter();
};

class timekeeper {
 public:
  std::int64_t now() {
    const std::int64_t time = read_system(CLOCK_BOOTTIME) + to_unix_;
    if (!trusts_counter_) return std::max(time, floor_.load());
    if (stint.scale == 0) {
      calibrate();
      return time;
    }
    return begin_stint(time);
  }

 private:
  /// Learns the counter's speed from the time that passes anyway, so start-up needs no sleep.
  void calibrate() const {
    const bracket last;
    const std::int64_t elapsed = last.time - first_.time;
    const std::uint64_t counted = last.after - first_.before;
    const std::uint64_t doubt = (first_.after - first_.before) + (last.after - last.before);
    if (elapsed < calibration_time || doubt > counted / scale_margin) return;
    const std::uint64_t scale =
        low_half((wide{static_cast<std::uint64_t>(elapsed)} << 32) / counted);
    std::uint64_t unset = 0;
    stint.scale.compare_exchange_strong(unset, scale - (scale / scale_margin));
  }

  std::int64_t begin_stint(std::int64_t time) {
    const std::uint64_t counter = fenced_counter();
    const std::int64_t scaled = stint.scaled(counter);
    const std::int64_t reading = raise(stint.offset, time - scaled) + scaled;
    if (reading - time > allowed_lead) {
      // Either this thread lost its core since it read `time`, or the counter runs fast.
      const std::int64_t later = read_system(CLOCK_BOOTTIME) + to_unix_;
      if (reading - later > allowed_lead) return abandon_counter(later);
    }
    stint.start = counter;
    stint.length = low_half((wide{stint_time} << 32) / stint.scale);
    if (!trusts_counter_) stint.length = 0;
    return reading;
  }

  /// Holds time at a floor above any reading that the counter gave, until the system catches up.
  std::int64_t abandon_counter(std::int64_t time) {
    const std::int64_t floor = raise(floor_, time + allowed_lead + stint_time);
    trusts_counter_ = false;
    stint.length = 0;
    return floor;
  }

  std::atomic<bool> trusts_counter_ = kernel_keeps_time_by_counter();
  std::atomic<std::int64_t> floor_ = 0;
  std::int64_t to_unix_ = read_system(CLOCK_REALTIME) - read_system(CLOCK_BOOTTIME);
  bracket first_ = trusts_counter_ ? bracket{} : bracket{0, 0, 0};
};

}  // namespace

instant ask_system_and_begin_stint() noexcept {
  static timekeeper keeper;
  return instant{std::chrono::nanoseconds{keeper.now()}};
}

}  // namespace dripgate::detail
