// The behaviours of a key whose calls bring different policies.
#include <random>
#include <vector>

#include "behaviours.hpp"
#include "rejected.hpp"

namespace dripgate::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::array twenty_an_hour{"20/h burst 20", "20/h sliding-log", "20/h fixed-window",
                                    "20/h sliding-window", "20/day calendar"};

receipt take(const subject& limit, std::string_view policy, std::uint64_t cost = 1) {
  return try_reserve_all(limit.limit->claim("key", parse_policy(policy), cost));
}

std::uint64_t remaining(const subject& limit, std::string_view policy) {
  return take(limit, policy, 0).remaining();
}

TEST_P(keyed_behaviours, a_visit_to_a_tier_that_writes_nothing_gives_nothing_back) {
  for (const char* home : twenty_an_hour) {
    for (const char* away : {"3/day burst 3", "3/day sliding-log", "3/day fixed-window", "3/month",
                             "0/s", "unlimited"}) {
      const subject limit = make("1/s");
      EXPECT_TRUE(take(limit, home, 20));
      EXPECT_EQ(static_cast<bool>(take(limit, away)), away == std::string_view{"unlimited"});
      EXPECT_EQ(remaining(limit, home), 0) << home << ", " << away;
    }
  }
}

TEST_P(keyed_behaviours, use_is_kept_in_units_from_any_policy_to_any_other_and_back) {
  for (const char* home : twenty_an_hour) {
    for (const char* away : {"30/min burst 30", "30/min sliding-log", "30/min fixed-window",
                             "30/2h sliding-window", "30/week calendar"}) {
      const subject limit = make("1/s");
      EXPECT_TRUE(take(limit, home, 8));
      EXPECT_EQ(take(limit, away, 5).remaining(), 17) << home << ", " << away;
      EXPECT_EQ(take(limit, home, 1).remaining(), 6) << home << ", " << away;
      EXPECT_EQ(limit.limit->try_acquire_up_to("key", parse_policy(away), 99).taken(), 16)
          << home << ", " << away;
    }
  }
}

TEST_P(keyed_behaviours, after_an_upgrade_use_comes_back_at_the_faster_rate) {
  for (const char* before : {"1000/day burst 1000", "1000/day sliding-log", "1000/month"}) {
    for (const char* after : {"10/s burst 20", "20/2s sliding-log", "20/2s fixed-window"}) {
      at(0s);
      const subject limit = make("1/s");
      EXPECT_TRUE(take(limit, before, 1000));
      at(50s);
      EXPECT_EQ(take(limit, after).retry_after() / 1us, 48'100'000) << before << ", " << after;
      at(98'100'001us);
      EXPECT_TRUE(take(limit, after)) << before << ", " << after;
    }
  }
}

TEST_P(keyed_behaviours, after_a_downgrade_the_writers_rate_holds_until_the_next_write) {
  const subject limit = make("1/s");
  EXPECT_TRUE(take(limit, "10/s burst 20", 20));
  EXPECT_EQ(take(limit, "3/day burst 3").retry_after(), 1800ms);
  at(1800ms);
  EXPECT_TRUE(take(limit, "3/day burst 3"));
  EXPECT_EQ(take(limit, "3/day burst 3").retry_after(), 8h);
}

TEST_P(keyed_behaviours, the_limiters_own_policy_reads_a_state_as_any_other_does) {
  const subject fast = make("10/s burst 5");
  const subject slow = make("1/min burst 10");
  const subject log = make("5/s sliding-log");
  EXPECT_TRUE(take(fast, "1/h burst 20", 20) && take(slow, "10/s burst 5", 5) &&
              log.try_acquire(2));
  EXPECT_FALSE(fast.try_acquire(1));
  at(3s);
  EXPECT_FALSE(take(fast, "1/h burst 20"));
  EXPECT_TRUE(slow.try_acquire(10));
  log.limit->charge("key", 1);
  EXPECT_EQ(remaining(log, "7/month"), 6);
}

TEST_P(keyed_behaviours, a_long_window_keeps_its_use_while_a_short_one_writes) {
  for (const std::string kind : {" sliding-log", " fixed-window", " sliding-window"}) {
    at(0s);
    const subject limit = make("1/s");
    EXPECT_TRUE(take(limit, "100/h" + kind, 90));
    at(10min);
    EXPECT_TRUE(take(limit, "2/s" + kind));
    at(11min);
    EXPECT_EQ(remaining(limit, "100/h" + kind), 10) << kind;
  }
}

TEST_P(keyed_behaviours, policies_in_turns_keep_to_the_higher_rate_and_the_larger_size) {
  for (const char* one : {"100/min burst 100", "100/min sliding-log", "100/min fixed-window"}) {
    for (const char* other : {"2/s burst 2", "2/s sliding-log", "2/s sliding-window"}) {
      at(0s);
      const subject limit = make("1/s");
      int admitted = 0;
      for (int call = 0; call < 800; ++call, clock.advance(10ms)) {
        admitted += take(limit, call % 2 == 0 ? one : other) ? 1 : 0;
      }
      EXPECT_LE(admitted, 118) << one << ", " << other;
      EXPECT_GE(admitted, 100) << one << ", " << other;
    }
  }
}

TEST_P(keyed_behaviours, among_any_others_a_window_keeps_its_own_bound_and_a_wait_is_enough) {
  constexpr std::array policies{"7/s sliding-log", "9/2s sliding-log",  "5/s fixed-window",
                                "3/s burst 6",     "20/s burst 4",      "8/s sliding-window",
                                "unlimited",       "6/3s fixed-window", "0/s"};
  const subject limit = make("1/s");
  std::mt19937_64 random{3};
  std::vector<instant> under_first;
  for (int call = 0; call < 3000; ++call, clock.advance(1ms * (random() % 60))) {
    const std::size_t index = random() % 2 == 0 ? 0 : random() % policies.size();
    receipt answer = take(limit, policies.at(index));
    if (!answer && !answer.never() && random() % 8 == 0) {
      clock.advance(answer.retry_after());
      answer = take(limit, policies.at(index));
      ASSERT_TRUE(answer) << "call " << call;
    }
    if (answer && index == 0) under_first.push_back(clock.now());
  }
  ASSERT_GT(under_first.size(), 200);
  for (std::size_t i = 7; i < under_first.size(); ++i) {
    ASSERT_GE(under_first[i] - under_first[i - 7], 1s);
  }
}

TEST_P(keyed_behaviours, an_estimate_is_settled_under_the_policy_that_it_brought) {
  for (const char* text : twenty_an_hour) {
    const subject limit = make("1/s");
    take(limit, text, 10).settle(4);
    take(limit, text, 1).settle(3);
    limit.limit->charge("key", parse_policy(text), 2);
    EXPECT_EQ(remaining(limit, text), 11) << text;
  }
}

TEST_P(keyed_behaviours, a_new_policy_of_its_own_leaves_other_keys_alone) {
  const subject limit = make("1/s");
  EXPECT_TRUE(take(limit, "20/h burst 20", 15));
  limit.set_policy("2/s sliding-log");
  EXPECT_EQ(remaining(limit, "20/h burst 20"), 5);
}

TEST_P(keyed_behaviours, a_key_may_bring_its_own_number_of_places) {
  const subject limit = make("1 in-flight");
  const receipt held = take(limit, "4 in-flight", 3);
  EXPECT_FALSE(limit.try_reserve());
  EXPECT_TRUE(take(limit, "unlimited", 9));
  EXPECT_EQ(take(limit, "4 in-flight").remaining(), 0);
  EXPECT_EQ(remaining(limit, "4 in-flight"), 1);
  EXPECT_REJECTED("a limiter for each", take(limit, "5/s"));
}

TEST_P(keyed_behaviours, one_key_cannot_bring_two_policies_to_one_call) {
  const subject limit = make("1/s");
  const claim other = limit.limit->claim("key", parse_policy("2/s"));
  EXPECT_REJECTED("two limiters", try_acquire_all(limit.claim_of(1), other));
}

}  // namespace
}  // namespace dripgate::testing
