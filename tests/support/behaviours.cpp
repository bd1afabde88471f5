#include "behaviours.hpp"

#include <atomic>
#include <limits>
#include <string>
#include <thread>
#include <vector>

namespace dripgate::testing {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

TEST_P(behaviours, a_gap_is_not_rounded_to_microseconds) {
  const subject limit = make("80000/s");
  EXPECT_TRUE(limit.try_acquire(1));
  at(12'499ns);
  EXPECT_EQ(limit.try_acquire(1).retry_after(), 1ns);
  at(12'500ns);
  EXPECT_TRUE(limit.try_acquire(1));
}

TEST_P(behaviours, a_third_of_a_second_is_exact) {
  const subject single = make("3/s");
  const subject triple = make("3/s burst 3");
  EXPECT_TRUE(single.try_acquire(1));
  EXPECT_TRUE(triple.try_acquire(3));
  at(333'333'333ns);
  EXPECT_FALSE(single.try_acquire(1));
  at(333'333'334ns);
  EXPECT_TRUE(single.try_acquire(1));
  at(1s);
  EXPECT_TRUE(triple.try_acquire(3));
}

TEST_P(behaviours, a_long_rest_does_not_overflow) {
  const subject limit = make("980M/10s burst 980M");
  for (const nanoseconds time : {0h, 12h, 24h * 36'525}) {
    at(time);
    EXPECT_TRUE(limit.try_acquire(980'000'000));
    EXPECT_FALSE(limit.try_acquire(1));
  }
}

TEST_P(behaviours, a_rate_of_zero_never_admits) {
  for (const char* text : {"0/s", "0/s sliding-log", "0/s fixed-window", "0/s sliding-window"}) {
    const subject limit = make(text);
    clock.advance(1h);
    EXPECT_TRUE(limit.try_acquire(1).never()) << text;
    EXPECT_EQ(limit.try_acquire(1).retry_after(), nanoseconds::max()) << text;
    EXPECT_TRUE(limit.try_acquire(0)) << text;
  }
}

TEST_P(behaviours, unlimited_admits_any_cost) {
  const subject limit = make("unlimited");
  EXPECT_TRUE(limit.try_acquire(std::numeric_limits<std::uint64_t>::max()));
  EXPECT_EQ(limit.try_acquire(1).reset_after(), 0s);
}

TEST_P(behaviours, a_cost_that_cannot_fit_charges_nothing) {
  for (const char* text : five_a_second) {
    const subject limit = make(text);
    EXPECT_TRUE(limit.try_acquire(2)) << text;
    EXPECT_TRUE(limit.try_acquire(6).never()) << text;
    EXPECT_TRUE(limit.try_acquire(std::numeric_limits<std::uint64_t>::max()).never()) << text;
    EXPECT_TRUE(limit.try_acquire(3)) << text;
  }
}

TEST_P(behaviours, a_rested_state_equals_a_new_one) {
  for (const char* text : five_a_second) {
    const subject limit = make(text);
    EXPECT_EQ(limit.admitted_of(6), 5) << text;
    clock.advance(2s);
    EXPECT_EQ(limit.admitted_of(6), 5) << text;
  }
}

TEST_P(behaviours, the_first_call_does_not_depend_on_uptime) {
  for (const nanoseconds start : {0s, 3759s, 1'000'000'000s}) {
    at(start);
    const subject limit = make("1/10000s");
    EXPECT_TRUE(limit.try_acquire(1));
    EXPECT_EQ(limit.try_acquire(1).retry_after(), 10'000s);
  }
}

TEST_P(behaviours, a_stale_reading_earns_no_credit) {
  const subject limit = make("1/s burst 10");
  at(10s);
  EXPECT_TRUE(limit.try_acquire(10));
  at(9s);
  EXPECT_FALSE(limit.try_acquire(1));
  at(11s);
  EXPECT_EQ(limit.admitted_of(2), 1);
}

TEST_P(behaviours, a_stale_reading_does_not_reopen_a_window) {
  for (const char* text : five_a_second) {
    const subject limit = make(text);
    at(10s);
    int admitted = limit.admitted_of(4);
    at(8s);
    admitted += limit.admitted_of(4);
    at(10s);
    EXPECT_EQ(admitted + limit.admitted_of(4), 5) << text;
  }
}

TEST_P(behaviours, calls_at_exactly_the_rate_all_pass) {
  const subject limit = make("10000/s");
  for (int call = 0; call < 10'000; ++call) {
    at(call * 100us);
    ASSERT_TRUE(limit.try_acquire(1)) << call;
  }
}

TEST_P(behaviours, peeking_and_cost_zero_charge_nothing) {
  for (const char* text : five_a_second) {
    const subject limit = make(text);
    EXPECT_EQ(limit.peek(5).remaining(), 5) << text;
    EXPECT_EQ(limit.try_acquire(0).reset_after(), 0s) << text;
    EXPECT_EQ(limit.try_acquire(5).remaining(), 0) << text;
    EXPECT_FALSE(limit.peek(1)) << text;
    EXPECT_TRUE(limit.try_acquire(0)) << text;
  }
}

TEST_P(behaviours, a_rested_state_stays_rested_under_a_new_policy) {
  const subject limit = make("5/5ms burst 5");
  limit.set_policy("2/5ms burst 2");
  EXPECT_EQ(limit.admitted_of(3), 2);
  at(5ms);
  EXPECT_EQ(limit.admitted_of(3), 2);
}

TEST_P(behaviours, an_equal_policy_changes_nothing) {
  for (const char* text : five_a_second) {
    const subject limit = make(text);
    EXPECT_TRUE(limit.try_acquire(5));
    clock.advance(1ms);
    const nanoseconds wait = limit.peek(1).retry_after();
    for (int reload = 0; reload < 100; ++reload) limit.set_policy(text);
    EXPECT_EQ(limit.try_acquire(1).retry_after(), wait) << text;
  }
}

TEST_P(behaviours, what_was_used_stays_used_under_a_larger_policy) {
  for (const std::string kind : {"burst ", "sliding-log", "fixed-window", "sliding-window"}) {
    const bool bucket = kind == "burst ";
    const subject limit = make("5/min " + kind + (bucket ? "5" : ""));
    EXPECT_TRUE(limit.try_acquire(4));
    limit.set_policy("20/min " + kind + (bucket ? "20" : ""));
    EXPECT_EQ(limit.peek(1).remaining(), 16) << kind;
    limit.set_policy("30/h " + kind + (bucket ? "30" : ""));
    EXPECT_EQ(limit.peek(1).remaining(), 26) << kind;
  }
}

TEST_P(behaviours, use_comes_back_at_the_new_rate) {
  const subject limit = make("1/h");
  EXPECT_TRUE(limit.try_acquire(1));
  limit.set_policy("10/s");
  EXPECT_EQ(limit.try_acquire(1).retry_after(), 100ms);
}

TEST_P(behaviours, a_late_refund_does_not_free_what_others_took) {
  const subject limit = make("10/s burst 10");
  receipt early = limit.try_reserve(10);
  at(5s);
  EXPECT_TRUE(limit.try_acquire(10));
  early.settle(0);
  EXPECT_FALSE(limit.try_acquire(1));
}

TEST_P(behaviours, two_refunds_do_not_free_what_others_took) {
  const subject limit = make("10/s burst 10");
  receipt first = limit.try_reserve(5);
  receipt second = limit.try_reserve(5);
  first.settle(0);
  at(500ms);
  EXPECT_TRUE(limit.try_acquire(10));
  second.settle(0);
  EXPECT_FALSE(limit.try_acquire(1));
}

TEST_P(behaviours, settling_refunds_or_runs_a_debt) {
  for (const char* text : five_a_second) {
    const subject limit = make(text);
    limit.try_reserve(4).settle(1);
    EXPECT_EQ(limit.peek(0).remaining(), 4) << text;
    limit.try_reserve(1).settle(9);
    EXPECT_GE(limit.try_acquire(1).retry_after(), 1s) << text;
  }
}

TEST_P(behaviours, huge_debts_do_not_wrap_around) {
  for (const char* kind : {"burst 1", "sliding-log", "fixed-window", "sliding-window"}) {
    const subject limit = make(std::string{"1/366days "} + kind);
    std::vector<receipt> open(5000);
    for (receipt& each : open) each = limit.try_reserve(0);
    for (receipt& each : open) each.settle(max_count);
    EXPECT_GE(limit.try_acquire(1).retry_after(), max_period) << kind;
  }
}

TEST_P(behaviours, a_refund_from_before_a_change_of_policy_frees_nothing) {
  const subject limit = make("10/h burst 10");
  receipt early = limit.try_reserve(10);
  limit.set_policy("10/ms burst 10");
  at(1ms);
  EXPECT_TRUE(limit.try_acquire(10));
  limit.set_policy("10/h burst 10");
  early.settle(0);
  EXPECT_FALSE(limit.try_acquire(1));
}

TEST_P(behaviours, a_refusal_by_one_limit_leaves_the_other_uncharged) {
  for (const bool user_first : {true, false}) {
    const subject user = make("1/min");
    const subject overall = make("10/min burst 10");
    for (int call = 0; call < 20; ++call) {
      const joint_decision both = user_first
                                      ? try_acquire_all(user.claim_of(1), overall.claim_of(1))
                                      : try_acquire_all(overall.claim_of(1), user.claim_of(1));
      EXPECT_EQ(both.refused_by(), call == 0 ? std::nullopt : std::optional{user_first ? 0U : 1U});
    }
    EXPECT_EQ(overall.admitted_of(10), 9);
  }
}

TEST_P(behaviours, several_limits_report_the_longest_wait) {
  const subject quick = make("1/s");
  const subject slow = make("1/min sliding-log");
  EXPECT_TRUE(try_acquire_all(quick.claim_of(1), slow.claim_of(1)));
  const joint_decision both = try_acquire_all(quick.claim_of(1), slow.claim_of(1));
  EXPECT_EQ(both.refused_by(), 1);
  EXPECT_EQ(both.retry_after(), 1min);
}

TEST_P(behaviours, two_claims_on_one_key_must_fit_together) {
  for (const char* text : five_a_second) {
    const subject limit = make(text);
    EXPECT_TRUE(try_acquire_all(limit.claim_of(3), limit.claim_of(3)).never()) << text;
    EXPECT_TRUE(try_acquire_all(limit.claim_of(1), limit.claim_of(2))) << text;
    EXPECT_FALSE(try_acquire_all(limit.claim_of(1), limit.claim_of(2))) << text;
    EXPECT_EQ(limit.peek(0).remaining(), 2) << text;
  }
}

TEST_P(behaviours, racing_threads_get_exactly_the_allowance) {
  for (const char* kind : {"burst 1000", "sliding-log", "fixed-window", "sliding-window"}) {
    const subject limit = make(std::string{"1000/day "} + kind);
    std::atomic<int> admitted = 0;
    std::vector<std::jthread> threads(4);
    for (auto& thread : threads) thread = std::jthread{[&] { admitted += limit.admitted_of(500); }};
    threads.clear();
    EXPECT_EQ(admitted, 1000) << kind;
  }
}

}  // namespace
}  // namespace dripgate::testing
