#include <sys/mman.h>

#include <atomic>
#include <cmath>
#include <thread>
#include <type_traits>
#include <vector>

#include "support/behaviours.hpp"

namespace dripgate::testing {
namespace {

using namespace std::chrono_literals;

subject any_limiter(const any_policy& policy, manual_clock& clock) {
  return subject_of(std::make_shared<limiter<>>(policy, clock));
}

subject typed_limiter(const any_policy& policy, manual_clock& clock) {
  return policy.visit([&]<class Kind>(const Kind& typed) {
    using held = std::conditional_t<std::same_as<Kind, in_flight>, any_policy, Kind>;
    return subject_of(std::make_shared<limiter<held>>(typed, clock));
  });
}

INSTANTIATE_TEST_SUITE_P(limiter, behaviours, ::testing::Values(any_limiter, typed_limiter));

static_assert(!std::is_constructible_v<token_bucket, double, std::chrono::seconds>);
static_assert(!std::is_constructible_v<token_bucket, int, std::chrono::seconds, double>);
static_assert(!std::is_constructible_v<sliding_log, double, std::chrono::seconds>);

TEST(policy, a_wrong_one_throws_where_it_is_made) {
  EXPECT_THROW(token_bucket(1, 0s), std::invalid_argument);
  EXPECT_THROW(token_bucket(1, -1s), std::invalid_argument);
  EXPECT_THROW(token_bucket(1, 999ns), std::invalid_argument);
  EXPECT_THROW(token_bucket(1, max_period + 1ns), std::invalid_argument);
  EXPECT_THROW(token_bucket(1, std::chrono::hours::max()), std::invalid_argument);
  EXPECT_THROW(token_bucket(1, 1s, 0), std::invalid_argument);
  EXPECT_THROW(token_bucket(max_count + 1, 1s), std::invalid_argument);
  EXPECT_THROW(token_bucket(1, 24h, 36'526), std::invalid_argument);
  EXPECT_NO_THROW(token_bucket(1, 24h, 36'525));
  EXPECT_THROW(sliding_log(1, 0s), std::invalid_argument);
  for (const double rate : {std::nan(""), -1.0, 1e13, 1e-9, HUGE_VAL}) {
    EXPECT_THROW(token_bucket::per_second(rate), std::invalid_argument) << rate;
  }
}

TEST(policy, a_rate_in_hertz_is_the_fraction_that_it_stands_for) {
  EXPECT_EQ(token_bucket::per_second(0.5), token_bucket(1, 2s));
  EXPECT_EQ(token_bucket::per_second(0.1, 4), token_bucket(1, 10s, 4));
  EXPECT_EQ(token_bucket::per_second(1.0 / 3), token_bucket(1, 3s));
  EXPECT_EQ(token_bucket::per_second(29.97), token_bucket(2997, 100s));
  EXPECT_EQ(token_bucket::per_second(1e12), token_bucket(max_count, 1s));
  EXPECT_EQ(token_bucket::per_second(0), token_bucket(0, 1s));
  for (const double rate : {M_PI, M_E * 1e9, M_SQRT2 * 1e-7}) {
    const token_bucket bucket = token_bucket::per_second(rate);
    const double made = static_cast<double>(bucket.count()) /
                        std::chrono::duration<double>{bucket.period()}.count();
    EXPECT_LE(made, rate);
    EXPECT_GT(made, rate * (1 - 1e-6));
  }
}

TEST(limiter, between_kinds_use_is_rounded_up_and_capped) {
  for (const char* from : five_a_second) {
    for (const std::string kind : {"burst 4", "sliding-log", "fixed-window", "sliding-window"}) {
      for (const std::uint64_t used : {0U, 3U, 5U}) {
        manual_clock clock;
        limiter limit{parse_policy(from), clock};
        EXPECT_TRUE(limit.try_acquire(used));
        clock.advance(1ms);
        limit.set_policy(parse_policy("4/s " + kind));
        EXPECT_EQ(limit.peek().remaining(), used > 4 ? 0 : 4 - used) << from << " to " << kind;
        clock.advance(2s);
        EXPECT_EQ(limit.peek().remaining(), 4) << from << " to " << kind;
      }
    }
  }
}

TEST(limiter, a_smaller_log_keeps_its_newest_calls) {
  manual_clock clock;
  limiter limit{sliding_log{6, 10s}, clock};
  for (int call = 0; call < 3; ++call, clock.advance(1s)) EXPECT_TRUE(limit.try_acquire(2));
  limit.set_policy(sliding_log{3, 10s});
  EXPECT_EQ(limit.peek(1).retry_after(), 8s);
  EXPECT_EQ(limit.peek(2).retry_after(), 9s);
}

TEST(limiter, a_refusal_writes_nothing) {
#if defined(DRIPGATE_PORTABLE) || !(defined(__x86_64__) || defined(__aarch64__))
  ASSERT_FALSE(detail::is_tuned_for_cpu());
  GTEST_SKIP() << "the portable path takes a lock";
#endif
  constexpr std::size_t size = sizeof(limiter<>);
  void* const page =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  auto* const limit = new (page) limiter<>{token_bucket{1, 1h}};
  EXPECT_TRUE(limit->try_acquire());
  ASSERT_EQ(mprotect(page, size, PROT_READ), 0);
  EXPECT_FALSE(limit->try_acquire());
  munmap(page, size);
}

TEST(limiter, a_typed_one_refuses_another_kind) {
  limiter limit{token_bucket{1, 1s}};
  gate& any = limit;
  EXPECT_THROW(any.set_policy(sliding_log{1, 1s}), std::invalid_argument);
}

TEST(limiter, changing_the_policy_under_racing_threads_loses_no_use) {
  constexpr int allowance = 200'000;
  manual_clock clock;
  limiter<> limit{token_bucket{1, 1s, allowance}, clock};
  const std::jthread changer{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      limit.set_policy(token_bucket{7, 3ms, allowance});
      limit.set_policy(fixed_window{allowance, 1h});
      limit.set_policy(token_bucket{1, 1s, allowance});
      std::this_thread::yield();
    }
  }};
  std::atomic<int> admitted = 0;
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) {
    thread = std::jthread{[&] {
      while (limit.try_acquire()) ++admitted;
    }};
  }
  threads.clear();
  EXPECT_EQ(admitted, allowance);
}

TEST(limiter, threads_on_the_real_clock_never_get_more_than_the_promise) {
  limiter limit{token_bucket{100'000, 1s, 50}};
  const instant start = default_clock::now();
  std::atomic<std::int64_t> admitted = 0;
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread{[&] {
      while (admitted < 10'000) admitted += limit.try_acquire() ? 1 : 0;
    }};
  }
  threads.clear();
  EXPECT_LE(admitted, 50 + ((default_clock::now() - start) / 10us));
}

TEST(all_or_nothing, racing_sets_charge_both_limits_or_neither) {
  manual_clock clock;
  limiter wide{token_bucket{1, 1h, 100'000}, clock};
  limiter narrow{fixed_window{30'000, 1h}, clock};
  std::atomic<std::uint64_t> admitted = 0;
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread{[&] {
      while (try_acquire_all(wide.claim(2), narrow.claim())) ++admitted;
    }};
  }
  threads.clear();
  EXPECT_EQ(admitted, 30'000);
  EXPECT_EQ(wide.peek().remaining(), 40'000);
}

TEST(receipt, settles_once_and_keeps_the_estimate_if_dropped) {
  manual_clock clock;
  limiter limit{sliding_log{10, 1s}, clock};
  EXPECT_TRUE(limit.try_reserve(3));
  receipt first = limit.try_reserve(4);
  receipt moved = std::move(first);
  EXPECT_THROW(moved.settle({1, 2}), std::invalid_argument);
  EXPECT_THROW(moved.settle(max_count + 1), std::invalid_argument);
  moved.settle(1);
  EXPECT_THROW(moved.settle(1), std::logic_error);
  EXPECT_THROW(limit.try_reserve(7).settle(0), std::logic_error);
  EXPECT_EQ(limit.peek().remaining(), 6);
}

TEST(sampler, says_how_many_it_skipped) {
  manual_clock clock;
  sampler thin{1s, clock};
  EXPECT_TRUE(thin.try_sample());
  for (int event = 0; event < 7; ++event) EXPECT_FALSE(thin.try_sample());
  clock.advance(1s);
  EXPECT_EQ(thin.try_sample().skipped, 7);
  EXPECT_EQ(thin.skipped(), 0);
}

}  // namespace
}  // namespace dripgate::testing
