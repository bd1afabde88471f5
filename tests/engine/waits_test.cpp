// Who waits and who is refused at once, alone and through a store.
#include "engine/fixture.hpp"

namespace dripgate::testing {
namespace {

using distance = std::optional<nanoseconds>;

class waits : public engine_test, public ::testing::WithParamInterface<distance> {
 protected:
  void start(std::vector<app::rule_settings> rules) {
    engine_test::start(std::move(rules), GetParam());
  }

  void offer(int per_second, nanoseconds span) {
    for (nanoseconds spent{}; spent < span; spent += nanoseconds{1s} / per_second) {
      call();
      time.run_for(nanoseconds{1s} / per_second);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(engine, waits,
                         ::testing::Values(distance{}, distance{2ms}, distance{5ms}));

TEST_P(waits, a_spike_is_worked_off) {
  start({rule_of("api", "1000/s burst 100", 1s)});
  offer(400, 1s);
  call(300);
  offer(400, 3s);
  time.run_for(1s);
  EXPECT_EQ(admitted(), 1900);
}

TEST_P(waits, a_loose_rule_without_a_wait_does_not_cut_the_queue_short) {
  start({rule_of("pace", "10/s", 5s), rule_of("address", "50/s burst 10", {}, by_key)});
  offer(30, 2s);
  time.run_for(5s);
  EXPECT_EQ(admitted(), std::ssize(ended));
}

TEST_P(waits, requests_that_come_within_a_round_trip_keep_their_order) {
  start({rule_of("api", "5/s", 3s)});
  std::vector<std::shared_ptr<engine_call>> calls;
  for (int call = 0; call < 8; ++call, time.run_for(1500us)) calls.push_back(call_with({"k"}));
  for (const auto& each : calls) {
    time.run_for(each == calls.front() ? 100ms : 200ms);
    EXPECT_TRUE(each->admission.receipt());
  }
}

TEST_P(waits, those_whom_a_reload_refuses_are_not_told_to_wait_for_one_another) {
  start({rule_of("api", "2/2s burst 2", 5s)});
  call(6);
  time.run_for(300ms);
  reload({rule_of("api", "1/min burst 2", 5s)});
  time.run_for(100ms);
  ASSERT_EQ(ended.size(), 6);
  for (const ended_call& each : ended) EXPECT_LE(each.retry_after, 1min);
}

TEST_P(waits, those_whom_a_slower_tier_cannot_serve_are_refused_when_it_first_charges) {
  app::rule_settings rule = rule_of("api", "10/s", 2s, by_key);
  rule.tiers = {{"slow", parse_policy("3/s"), {}}};
  start({rule});
  call(14);
  time.run_for(50ms);
  rule.tiers.front().keys = {redis::sha256("k")};
  reload({rule});
  time.run_for(3s);
  EXPECT_EQ(admitted(), 7);
  EXPECT_EQ(refused_after(200ms), 0);
}

TEST_P(waits, a_reload_that_reaches_two_threads_in_turn_costs_no_waiter_its_place) {
  start({rule_of("api", "20/s burst 3", 2s)});
  app::desk second{*engine, 0, time.io.get_executor()};
  std::vector<std::shared_ptr<engine_call>> calls;
  for (int call = 0; call < 40; ++call, time.run_for(1ms)) {
    calls.push_back(std::make_shared<engine_call>(call % 2 == 0 ? *desk : second, "/",
                                                  std::vector<std::string>{"k"}));
    calls.back()->start(time.io,
                        [](const app::admission& decided) { EXPECT_TRUE(decided.receipt()); });
  }
  time.run_for(1s);
  reload({rule_of("api", "20/s burst 3", 2001ms)});
  time.run_for(1ms);
  second.catch_up();
  time.run_for(2s);
  EXPECT_EQ(count(0, app::rule::admitted), 40);
}

TEST_P(waits, callers_who_give_up_at_the_head_of_the_queue_waste_no_turn) {
  start({rule_of("api", "20/s burst 3", 2s), rule_of("quota", "1000/h sliding-log", 2s)});
  for (int call = 0; call < 1500; ++call, time.run_for(2ms)) {
    time.after(300ms, [gone = call_with({"k"})] { gone->admission.abandon(); });
  }
  EXPECT_GE(admitted(), 60);
}

TEST_P(waits, under_overload_the_queue_drains_at_the_rate) {
  start({rule_of("api", "100/s burst 10", 1s)});
  offer(1000, 5s);
  EXPECT_NEAR(static_cast<double>(admitted()), 510, 2);
}

TEST_P(waits, what_cannot_end_in_time_is_refused_at_once_with_its_true_turn) {
  start({rule_of("api", "10/s", 2050ms)});
  call(30);
  time.run_for(5s);
  EXPECT_EQ(admitted(), 21);
  EXPECT_EQ(refused_after(20ms), 0);
  for (const ended_call& each : ended) {
    if (each.is_admitted) continue;
    EXPECT_NEAR(static_cast<double>(each.retry_after / 1ms), 2100, 10);
  }
}

TEST_P(waits, the_forecast_is_right_for_each_kind_and_for_costs) {
  std::vector<app::rule_settings> rules;
  for (const char* kind : {"burst 10", "sliding-log", "fixed-window", "sliding-window"}) {
    rules.push_back(
        rule_of("rule" + std::to_string(rules.size()), std::string{"10/s "} + kind, 2550ms));
    rules.back().path = '/' + rules.back().name;
    rules.back().cost = 3;
  }
  start(rules);
  for (const app::rule_settings& each : rules) {
    for (int i = 0; i < 30; ++i) call_with({"k"}, each.path);
  }
  time.run_for(5s);
  EXPECT_EQ(refused_after(20ms), 0);
  const std::vector<std::int64_t> by_the_policy{11, 9, 9, 7};
  for (std::size_t i = 0; i < rules.size(); ++i)
    EXPECT_EQ(count(i, app::rule::admitted), by_the_policy[i]) << i;
}

TEST_P(waits, a_log_that_was_filled_evenly_is_forecast_too) {
  start({rule_of("api", "100/10s sliding-log", 550ms)});
  offer(10, 10s);
  call(50);
  time.run_for(5s);
  EXPECT_EQ(admitted(), 106);
  EXPECT_EQ(refused_after(10s + 20ms), 0);
}

TEST_P(waits, one_key_takes_few_places_and_delays_no_other) {
  start({rule_of("each", "1/s", 10s, by_key), rule_of("all", "20/s burst 5", 1s)});
  call(600, "greedy");
  time.run_for(500ms);
  EXPECT_NEAR(static_cast<double>(count(0, app::rule::waiting)), 10, 1);
  ended.clear();
  call(1, "modest");
  time.run_for(10ms);
  EXPECT_EQ(admitted(), 1);
}

TEST_P(waits, a_key_that_a_rule_without_a_wait_refuses_joins_no_queue) {
  start({rule_of("each", "1/h", {}, by_key), rule_of("all", "1/s", 10s)});
  for (const char* key : {"spent", "a", "b"}) {
    call(1, key);
    time.run_for(10ms);
  }
  call(100, "spent");
  time.run_for(10ms);
  EXPECT_EQ(count(1, app::rule::waiting), 2);
  EXPECT_EQ(count(0, app::rule::refused), 100);
}

TEST_F(engine_test, a_request_that_waits_costs_two_round_trips) {
  std::vector<app::rule_settings> rules;
  for (const char* text : {"1/s", "1/s sliding-log", "1/s fixed-window", "2/s sliding-window"}) {
    rules.push_back(rule_of("rule" + std::to_string(rules.size()), text, 1min));
    rules.back().path = '/' + rules.back().name;
  }
  start(rules, 5ms);
  call_with({"k"}, "/loads-the-script");
  for (const app::rule_settings& each : rules) {
    const std::size_t before = shared->link->script_calls();
    for (int i = 0; i < 10; ++i) {
      call_with({"k"}, each.path);
      time.run_for(100ms);
    }
    time.run_for(1min);
    EXPECT_LE(shared->link->script_calls() - before, 10 + 1 + 2) << each.limit;
  }
  EXPECT_EQ(admitted(), 41);
}

}  // namespace
}  // namespace dripgate::testing
