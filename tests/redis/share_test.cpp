#include "redis/limits/share.hpp"

#include <random>

#include <gtest/gtest.h>

#include <dripgate/dripgate.hpp>

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;

/// With a call each millisecond.
std::uint64_t admitted_in(std::chrono::milliseconds span, const any_policy& policy) {
  manual_clock clock;
  dripgate::limiter limit{policy, clock};
  std::uint64_t admitted = 0;
  for (; clock.now() < instant{span}; clock.advance(1ms)) {
    while (limit.try_acquire()) ++admitted;
  }
  return admitted;
}

TEST(share, three_of_one_a_second_admit_twelve_in_ten_seconds) {
  EXPECT_EQ(3 * admitted_in(10s, share_of(sliding_log{1, 1s}, 3)), 12);
}

TEST(share, a_fixed_window_keeps_its_edges) {
  EXPECT_EQ(share_of(fixed_window{1000, 24h}, 3), any_policy{fixed_window(333, 24h)});
  EXPECT_EQ(share_of(sliding_window{2, 1min}, 5), any_policy{sliding_window(1, 3min)});
}

TEST(share, all_together_keep_the_rate_of_the_whole) {
  std::mt19937_64 random{5};
  for (int round = 0; round < 30; ++round) {
    const std::uint64_t count = 1 + (random() % 12);
    const std::uint64_t parts = 1 + (random() % 9);
    for (const any_policy& whole :
         std::vector<any_policy>{token_bucket{count, 200ms, count + parts},
                                 sliding_log{count, 200ms}, fixed_window{count, 200ms}}) {
      const std::uint64_t alone = admitted_in(10s, whole);
      const std::uint64_t together = parts * admitted_in(10s, share_of(whole, parts));
      EXPECT_LE(together, alone + count + parts) << whole << " among " << parts;
      const std::uint64_t least_percent = whole.name() == fixed_window::name ? 50 : 95;
      EXPECT_GE(together, alone * least_percent / 100) << whole << " among " << parts;
    }
  }
}

}  // namespace
}  // namespace dripgate::redis::detail
