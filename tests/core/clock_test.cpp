#include <atomic>
#include <ctime>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <dripgate/clock.hpp>

namespace dripgate {
namespace {

using namespace std::chrono_literals;

std::chrono::nanoseconds boot_time() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

TEST(default_clock, never_goes_back_across_threads) {
  std::atomic<instant> latest = default_clock::now();
  const instant end = latest.load() + 100ms;
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) {
    thread = std::jthread{[&] {
      for (instant seen = latest; seen < end; seen = latest) {
        const instant now = default_clock::now();
        ASSERT_GE(now, seen);
        latest = now;
      }
    }};
  }
}

TEST(default_clock, follows_boot_time_at_one_offset_through_calls_and_pauses) {
  // Each reading bounds the offset from both sides, however long this thread loses its core.
  auto at_least = std::chrono::nanoseconds::min();
  auto at_most = std::chrono::nanoseconds::max();
  for (int call = 0; call < 200'000; ++call) {
    if (call % 20'000 == 0) std::this_thread::sleep_for(5ms);
    const auto before = boot_time();
    const auto now = default_clock::now().time_since_epoch();
    at_least = std::max(at_least, now - boot_time());
    at_most = std::min(at_most, now - before);
  }
  EXPECT_LT(at_least - at_most, 1ms);
  EXPECT_LT(abs(default_clock::now() - std::chrono::system_clock::now()), 1min);
}

TEST(manual_clock, starts_at_the_epoch_and_stays_in_range) {
  manual_clock clock;
  clock.advance(250ms);
  EXPECT_EQ(clock.now(), instant{250ms});
  EXPECT_THROW(clock.advance(-1s), std::invalid_argument);
  EXPECT_THROW(clock.advance(std::chrono::nanoseconds::max()), std::invalid_argument);
}

}  // namespace
}  // namespace dripgate
