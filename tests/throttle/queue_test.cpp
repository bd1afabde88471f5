// The order and the times of release, on the manual clock.
#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "throttle/fixture.hpp"

namespace dripgate::testing {
namespace {

TEST_F(waiting, a_large_cost_does_not_starve) {
  throttle pace = make("10/s burst 10");
  pace.acquire(10);
  wait(pace, "A", 10);
  run_until(50ms);
  wait(pace, "B");
  run_until(150ms);
  wait(pace, "C");
  run_until(500ms);
  EXPECT_EQ(pace.try_acquire().retry_after(), 500ms);
  EXPECT_TRUE(pace.try_acquire(0));
  run_until(2s);
  EXPECT_EQ(released, (times{{"A", 1s}, {"B", 1100ms}, {"C", 1200ms}}));
}

TEST_F(waiting, each_waiter_is_woken_at_its_own_time) {
  throttle pace = make("1/s burst 3");
  pace.acquire();
  wait(pace, "A", 3);
  wait(pace, "B");
  wait(pace, "C");
  run_until(4s);
  EXPECT_EQ(released, (times{{"A", 1s}, {"B", 2s}, {"C", 3s}}));
}

TEST_F(waiting, a_suspend_releases_no_clump) {
  throttle pace = make("1/h");
  pace.acquire();
  for (const char* name : {"A", "B", "C", "D", "E"}) wait(pace, name);
  clock.set(instant{10h});
  poll();
  EXPECT_EQ(released, (times{{"A", 10h}}));
  clock.advance(4h);
  EXPECT_EQ(pace.waiting(), 0);
}

TEST_F(waiting, a_coarse_timer_costs_no_rate_and_a_stall_earns_little) {
  throttle pace = make("2000/s burst 20");
  pace.acquire(20);
  constexpr std::size_t waiters = 21'000;
  for (std::size_t i = 0; i < waiters; ++i) pace.async_acquire(1, [](auto /*error*/) {});
  for (int tick = 1; tick <= 10'000; ++tick) clock.set(instant{tick * 1ms});
  EXPECT_EQ(waiters - pace.waiting(), 20'000);
  clock.set(instant{15s});
  EXPECT_EQ(waiters - pace.waiting(), 20'000 + 20 + 2);
}

TEST_F(waiting, a_caller_that_comes_straight_back_catches_up_within_the_slack) {
  for (const nanoseconds slack : {1ms, 0ms}) {
    clock.set({});
    throttle pace{token_bucket{1, 100us}, {.executor = io.get_executor(), .slack = slack}, clock};
    pace.acquire();
    clock.set(instant{1ms});
    int passed = 0;
    while (pace.try_acquire_for(1, 0s)) ++passed;
    EXPECT_EQ(passed, slack == 0ms ? 1 : 10);
  }
}

TEST_F(waiting, cancelled_waiters_are_not_charged_in_any_order) {
  std::array<std::string, 3> names{"A", "B", "C"};
  for (bool more = true; more; more = std::ranges::next_permutation(names).found) {
    clock.set({});
    failed.clear();
    throttle pace = make("60/s");
    pace.acquire();
    for (const char* name : {"A", "B", "C"}) wait(pace, name);
    run_until(1ms);
    for (const std::string& name : names) cancel(name);
    EXPECT_EQ(failed["B"], asio::error::operation_aborted);
    clock.set(instant{16'666'666ns});
    EXPECT_FALSE(pace.try_acquire());
    clock.advance(1ns);
    EXPECT_TRUE(pace.try_acquire());
  }
}

TEST_F(waiting, those_behind_a_cancelled_or_late_waiter_move_up) {
  throttle pace = make("1/s burst 5");
  pace.acquire(5);
  wait(pace, "A", 5);
  wait(pace, "B");
  wait(pace, "late", 5, 2500ms);
  wait(pace, "just in time", 2, instant{3s});
  run_until(500ms);
  cancel("A");
  run_until(4s);
  EXPECT_EQ(released, (times{{"B", 1s}, {"just in time", 3s}}));
  EXPECT_EQ(failed["late"], make_error_code(errc::timed_out));
}

TEST_F(waiting, what_cannot_wait_fails_at_once) {
  throttle pace{
      token_bucket{10, 1min, 10}, {.executor = io.get_executor(), .max_waiters = 1}, clock};
  pace.acquire(10);
  wait(pace, "fits");
  wait(pace, "too large", 11);
  wait(pace, "too many");
  EXPECT_EQ(failed["too large"], make_error_code(errc::cost_never_fits));
  EXPECT_EQ(failed["too many"], make_error_code(errc::queue_full));
  EXPECT_THROW(pace.acquire({1, 2}), std::invalid_argument);
}

TEST_F(waiting, the_default_queue_holds_a_million) {
  throttle pace = make("1/h");
  pace.acquire();
  for (int waiter = 0; waiter < 1'000'000; ++waiter) pace.async_acquire(1, [](auto /*error*/) {});
  EXPECT_EQ(pace.waiting(), 1'000'000);
  wait(pace, "one more");
  EXPECT_EQ(failed["one more"], make_error_code(errc::queue_full));
}

TEST_F(waiting, a_new_policy_applies_to_those_waiting) {
  throttle pace = make("1/h burst 4");
  pace.acquire(4);
  wait(pace, "A");
  wait(pace, "too large now", 4);
  wait(pace, "B");
  run_until(1s);
  pace.set_policy(token_bucket{10, 1s});
  poll();
  EXPECT_EQ(failed["too large now"], make_error_code(errc::cost_never_fits));
  run_until(2s);
  EXPECT_EQ(released, (times{{"A", 1100ms}, {"B", 1200ms}}));
}

TEST_F(waiting, pauses_do_not_add_up) {
  throttle pace = make("10/s");
  pace.pause_for(2s);
  wait(pace, "A");
  wait(pace, "B");
  run_until(1s);
  pace.pause_for(2s);
  pace.pause_for(1s);
  EXPECT_EQ(pace.try_acquire().retry_after(), 2s);
  run_until(4s);
  EXPECT_EQ(released, (times{{"A", 3s}, {"B", 3100ms}}));
}

TEST_F(waiting, a_waiter_held_by_its_key_delays_no_other_key) {
  keyed_limiter per_host{token_bucket{1, 1s}, clock};
  throttle pace{per_host, token_bucket{10, 1s}, on_io()};
  for (const char* name : {"a1", "a2", "a3", "b1", "c1", "b2"})
    wait(pace, name, std::string{name[0]});
  run_until(3s);
  EXPECT_EQ(
      released,
      (times{{"a1", 0s}, {"b1", 100ms}, {"c1", 200ms}, {"a2", 1s}, {"b2", 1100ms}, {"a3", 2s}}));
}

TEST_F(waiting, those_held_by_a_shared_limit_go_in_order) {
  keyed_limiter per_host{token_bucket{100, 1s, 100}, clock};
  throttle pace{per_host, token_bucket{10, 1s, 10}, on_io()};
  pace.acquire({"first", {1, 10}});
  wait(pace, "large", {"a", {1, 10}});
  wait(pace, "b", "b");
  wait(pace, "a", "a");
  wait(pace, "c", "c");
  run_until(500ms);
  EXPECT_FALSE(pace.try_acquire("d"));
  run_until(2s);
  EXPECT_EQ(released, (times{{"large", 1s}, {"b", 1100ms}, {"a", 1200ms}, {"c", 1300ms}}));
}

TEST_F(waiting, one_that_needs_two_limits_goes_before_later_ones_that_need_either) {
  limiter left{token_bucket{10, 1s, 10}, clock};
  limiter right{token_bucket{10, 1s, 10}, clock};
  throttle pace{std::vector<limit_source>{}, on_io(), clock};
  pace.acquire({left.claim(10), right.claim(10)});
  wait(pace, "both", {left.claim(10), right.claim(10)});
  wait(pace, "left", left.claim());
  wait(pace, "right", right.claim());
  run_until(2s);
  EXPECT_EQ(released, (times{{"both", 1s}, {"left", 1100ms}, {"right", 1100ms}}));
}

TEST_F(waiting, two_busy_limits_that_are_never_free_at_once_starve_no_one) {
  for (const char* text : {"10/s", "10/s sliding-log", "10/s sliding-window"}) {
    limiter<> left{parse_policy(text), clock};
    limiter<> right{parse_policy(text), clock};
    throttle pace{std::vector<limit_source>{}, on_io(), clock};
    while (left.try_acquire()) {
    }
    clock.advance(50ms);
    wait(pace, text, {left.claim(), right.claim()});
    for (int later = 0; later < 2000; ++later) {
      pace.async_acquire((later % 2 == 0 ? left : right).claim(), [](auto /*error*/) {});
    }
    run_until(clock.now().time_since_epoch() + 5s);
    EXPECT_TRUE(released.contains(text)) << text;
  }
}

TEST_F(waiting, a_change_to_a_limiter_wakes_those_who_wait_on_it) {
  keyed_limiter users{sliding_log{2, 1h}, clock};
  throttle pace{users, on_io()};
  receipt estimate = users.try_reserve("k", 2);
  for (const char* name : {"refund", "policy", "reset"}) wait(pace, name, "k");
  estimate.settle(1);
  run_until(1s);
  users.set_policy(sliding_log{3, 1h});
  run_until(2s);
  users.reset("k");
  poll();
  EXPECT_EQ(released, (times{{"refund", 0s}, {"policy", 1s}, {"reset", 2s}}));
}

TEST_F(waiting, failing_early_counts_those_ahead_and_spares_what_a_refund_could_let_in) {
  throttle pace{sliding_log{10, 1min}, {.executor = io.get_executor(), .fail_early = true}, clock};
  pace.acquire(4);
  receipt estimate = pace.reserve(6);
  wait(pace, "A", 4, 1s);
  wait(pace, "B", 3, 1s);
  wait(pace, "C", 2, 1s);
  EXPECT_EQ(failed.size(), 1);
  estimate.settle(0);
  wait(pace, "D", 1, 59s);
  EXPECT_EQ(released, (times{{"A", 0s}, {"C", 0s}}));
  EXPECT_EQ(failed.size(), 2);
}

TEST_F(waiting, a_receipt_has_each_decision_and_outlives_its_throttle) {
  receipt estimate = throttle{sliding_log{5, 1min}, sliding_log{90, 1min}, clock}.reserve({1, 40});
  ASSERT_EQ(estimate.decisions().size(), 2);
  EXPECT_EQ(estimate.decisions()[1].remaining(), 50);
  estimate.settle({1, 10});
  EXPECT_FALSE(estimate.can_settle());
}

TEST_F(waiting, a_refund_wakes_waiters) {
  throttle vendor{sliding_log{500, 1min}, sliding_log{5000, 1min}, on_io(), clock};
  receipt estimate = vendor.reserve({1, 4000});
  wait(vendor, "A", {1, 3000});
  run_until(1s);
  estimate.settle({1, 1200});
  poll();
  EXPECT_EQ(released, (times{{"A", 1s}}));
}

TEST_F(waiting, one_line_is_released_as_a_naive_loop_would) {
  for (const char* text :
       {"50/s burst 5", "5/100ms sliding-log", "5/100ms fixed-window", "5/100ms sliding-window"}) {
    clock.set({});
    throttle pace = make(text);
    manual_clock naive_clock;
    limiter naive{parse_policy(text), naive_clock};
    std::mt19937_64 random{7};
    std::vector<instant> turns;
    for (int i = 0; i < 300; ++i) {
      const std::uint64_t cost = 1 + (random() % 5);
      pace.async_acquire(cost, [](auto /*error*/) {});
      naive_clock.advance(naive.peek(cost).retry_after());
      EXPECT_TRUE(naive.try_acquire(cost));
      turns.push_back(naive_clock.now());
    }
    for (const instant turn : turns) {
      for (const instant time : {turn - 1ns, turn}) {
        if (time < clock.now()) continue;
        clock.advance(time - clock.now());
        ASSERT_EQ(pace.waiting(), turns.end() - std::ranges::upper_bound(turns, time)) << text;
      }
    }
  }
}

TEST_F(waiting, under_random_claims_and_cancels_everyone_ends_and_the_shared_limit_holds) {
  keyed_limiter users{token_bucket{20, 1s, 3}, clock};
  keyed_limiter hosts{sliding_log{4, 200ms}, clock};
  limiter overall{token_bucket{50, 1s}, clock};
  throttle pace{std::vector<limit_source>{}, on_io(), clock};
  std::mt19937_64 random{3};
  constexpr std::size_t waiters = 600;
  for (std::size_t i = 0; i < waiters; ++i) {
    wait(
        pace, std::to_string(i),
        {users.claim(random() % 6, 1 + (random() % 3)), hosts.claim(random() % 4), overall.claim()},
        random() % 5 == 0 ? wait_limit{300ms} : wait_limit{});
    if (random() % 6 == 0) cancel(std::to_string(random() % (i + 1)));
    run_until(clock.now().time_since_epoch() + std::chrono::milliseconds{random() % 20});
  }
  run_until(20s);
  EXPECT_EQ(released.size() + failed.size(), waiters);
  std::vector<nanoseconds> turns;
  for (const auto& [name, time] : released) turns.push_back(time);
  std::ranges::sort(turns);
  for (std::size_t i = 1; i < turns.size(); ++i) ASSERT_GE(turns[i] - turns[i - 1], 19ms);
}

}  // namespace
}  // namespace dripgate::testing
