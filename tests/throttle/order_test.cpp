// Priorities, the fair order, places in flight and holds, for those who wait.
#include <atomic>
#include <future>
#include <thread>

#include <boost/asio/use_future.hpp>

#include "support/rejected.hpp"
#include "throttle/fixture.hpp"

namespace dripgate::testing {
namespace {

using ::testing::ElementsAre;

class order : public waiting {
 protected:
  throttle_options fair() { return {.executor = io.get_executor(), .fair = true}; }

  void queue(throttle& pace, char name, const demand& wanted, int calls = 1) {
    for (int call = 0; call < calls; ++call) {
      pace.async_acquire(wanted,
                         [this, name](auto error) { served += error ? "" : std::string{name}; });
    }
  }

  std::ptrdiff_t served_of(char name) const { return std::ranges::count(served, name); }

  std::string served;
};

TEST_F(order, a_higher_priority_goes_first_and_equals_in_order) {
  throttle pace = make("1/10ms");
  queue(pace, 'a', {}, 2);
  queue(pace, 'l', demand{}.with_priority(-1));
  queue(pace, 'b', {});
  queue(pace, 'H', demand{}.with_priority(1));
  queue(pace, 'I', demand{}.with_priority(1));
  run_until(1s);
  EXPECT_EQ(served, "aHIabl");
}

TEST_F(order, so_it_does_when_a_pause_ends) {
  throttle pace = make("1/10ms");
  pace.pause_for(50ms);
  queue(pace, 'a', {}, 2);
  run_until(20ms);
  queue(pace, 'H', demand{}.with_priority(1));
  run_until(100ms);
  EXPECT_EQ(served, "Haa");
}

TEST_F(order, small_calls_do_not_starve_a_large_one_of_a_higher_priority) {
  throttle pace = make("1/10ms burst 10");
  queue(pace, 'a', 1, 100);
  wait(pace, "large", demand{10}.with_priority(1));
  EXPECT_FALSE(pace.try_acquire(demand{}.with_priority(-1)));
  run_until(200ms);
  EXPECT_EQ(released["large"], 100ms);
}

TEST_F(order, failing_early_does_not_count_those_of_a_lower_priority) {
  throttle pace{parse_policy("1/10ms"), {.executor = io.get_executor(), .fail_early = true}, clock};
  queue(pace, 'a', {}, 100);
  wait(pace, "usual", {}, 50ms);
  wait(pace, "urgent", demand{}.with_priority(1), 50ms);
  EXPECT_TRUE(failed.contains("usual"));
  run_until(10ms);
  EXPECT_TRUE(released.contains("urgent"));
}

TEST_F(order, a_twelfth_tenant_is_served_within_a_round) {
  keyed_limiter tenants{token_bucket{100, 1s}, clock};
  throttle pace{tenants, token_bucket{1000, 1s}, fair()};
  for (int call = 0; call < 2000; ++call) {
    for (int tenant = 0; tenant < 11; ++tenant)
      queue(pace, static_cast<char>('a' + tenant), key{tenant});
  }
  run_until(1s);
  wait(pace, "twelfth", key{11});
  run_until(1012ms);
  EXPECT_TRUE(released.contains("twelfth"));
  for (char name = 'a'; name <= 'k'; ++name)
    EXPECT_NEAR(static_cast<double>(served_of(name)), 92, 1);
}

TEST_F(order, keys_share_by_cost_and_by_weight) {
  throttle pace{sliding_log{60, 100ms}, fair(), clock};
  pace.pause_for(1ms);
  queue(pace, 'a', "a", 1000);
  queue(pace, 'b', {"b", 5}, 1000);
  queue(pace, 'c', demand{"c"}.with_weight(4), 1000);
  run_until(950ms);
  EXPECT_NEAR(static_cast<double>(served_of('a')), 100, 4);
  EXPECT_NEAR(static_cast<double>(served_of('b')), 20, 1);
  EXPECT_NEAR(static_cast<double>(served_of('c')), 400, 16);
}

TEST_F(order, one_dear_call_at_a_time_gets_no_more_than_its_share) {
  throttle pace{token_bucket{1000, 1s, 10}, fair(), clock};
  queue(pace, 'a', "a", 1000);
  std::function<void(boost::system::error_code)> again = [&](auto error) {
    served += 'b';
    if (!error) pace.async_acquire({"b", 10}, again);
  };
  again({});
  run_until(1s);
  EXPECT_NEAR(static_cast<double>(served_of('a')), 500, 20);
  pace.close();
  poll();
}

TEST_F(order, calls_that_timed_out_cost_their_key_no_turn) {
  throttle pace{token_bucket{100, 1s}, fair(), clock};
  queue(pace, 'a', "a", 100);
  for (int call = 0; call < 1000; ++call) pace.async_acquire("b", 5ms, [](auto /*error*/) {});
  run_until(100ms);
  wait(pace, "b", "b");
  run_until(120ms);
  EXPECT_TRUE(released.contains("b"));
}

TEST_F(order, each_waiter_has_the_policy_that_it_brought) {
  keyed_limiter tenants{token_bucket{1, 1h}, clock};
  throttle pace{tenants, on_io()};
  queue(pace, 'a', tenants.claim("a", token_bucket{100, 1s}), 50);
  queue(pace, 'b', tenants.claim("b", sliding_log{5, 1s}), 50);
  wait(pace, "dear", tenants.claim("c", sliding_log{5, 1s}, 6));
  run_until(100ms);
  EXPECT_THAT((std::array{served_of('a'), served_of('b')}), ElementsAre(11, 5));
  EXPECT_EQ(failed["dear"], errc::cost_never_fits);
}

TEST_F(order, a_freed_place_wakes_the_most_urgent_at_once) {
  throttle pace = make("1 in-flight");
  std::vector<receipt> held;
  for (const auto& [name, priority] : {std::pair{'a', 0}, {'b', 0}, {'C', 1}}) {
    pace.async_reserve(demand{}.with_priority(priority),
                       [&, own = name](auto /*error*/, receipt place) {
                         served += own;
                         held.push_back(std::move(place));
                       });
  }
  for (const char* expected : {"a", "aC", "aCb"}) {
    poll();
    EXPECT_EQ(served, expected);
    held.clear();
  }
  EXPECT_REJECTED("reserve", pace.acquire());
  EXPECT_REJECTED("reserve", pace.try_acquire());
  EXPECT_REJECTED("reserve", pace.async_acquire(asio::use_future));
}

TEST_F(order, new_keys_without_end_starve_no_old_one) {
  throttle pace{token_bucket{100, 1s}, fair(), clock};
  queue(pace, 'a', "a", 10);
  for (int number = 0; number < 200; ++number) {
    pace.async_acquire(key{number}, 50ms, [](auto /*error*/) {});
    run_until(number * 7ms);
  }
  EXPECT_EQ(served_of('a'), 10);
}

TEST_F(order, a_waiter_for_two_busy_places_gets_both_and_a_stuck_one_keeps_nothing) {
  keyed_limiter first{in_flight{2}, clock};
  keyed_limiter second{in_flight{2}, clock};
  throttle pace{first, second, on_io()};
  std::multimap<instant, receipt> running;
  const auto call = [&](char name, int one, int other, const wait_limit& limit) {
    pace.async_reserve({first.claim(one), second.claim(other)}, limit,
                       [&, name](auto error, receipt places) {
                         if (!error) served += name;
                         running.emplace(clock.now() + 50ms, std::move(places));
                       });
  };
  const receipt long_call = first.try_reserve(-1, 2);
  for (int tick = 1; tick < 1000; ++tick) {
    if (tick % 14 == 0) call('a', 0, tick, 200ms);
    if (tick % 14 == 7) call('b', tick, 0, 200ms);
    if (tick == 100) call('X', 0, 0, {});
    if (tick == 100) call('S', -1, 0, {});
    running.erase(running.begin(), running.upper_bound(clock.now()));
    run_until(tick * 1ms);
  }
  EXPECT_EQ(served_of('X'), 1);
  EXPECT_GE(served_of('b'), 35);
  pace.close();
  poll();
}

TEST(places, submitted_and_wrapped_work_holds_one_until_it_ends) {
  throttle pace{parse_policies("3 in-flight; 1M/s burst 1000")};
  std::atomic inside = 0;
  const auto work = [&](bool fails) {
    const int together = ++inside;
    std::this_thread::sleep_for(200us);
    --inside;
    if (fails) throw std::runtime_error{"failed"};
    return together;
  };
  std::vector<std::future<int>> results;
  asio::io_context io;
  auto wrapped = pace.wrap(work);
  for (int job = 0; job < 100; ++job) {
    results.push_back(pace.submit([&work, job] { return work(job % 4 == 0); }));
    results.push_back(co_spawn(io, wrapped(job % 4 == 0), asio::use_future));
  }
  io.run();
  for (std::size_t job = 0; job < results.size(); ++job) {
    if (job % 8 < 2) {
      EXPECT_THROW(results[job].get(), std::runtime_error);
    } else {
      EXPECT_LE(results[job].get(), 3);
    }
  }
  EXPECT_TRUE(pace.reserve({3, 1}, 0s));
}

TEST_F(order, waiters_sit_out_a_hold_or_go_when_it_is_lifted) {
  for (const char* text : {"5/h fixed-window", "unlimited"}) {
    const nanoseconds start = clock.now().time_since_epoch();
    keyed_limiter keys{parse_policy(text), clock};
    throttle pace{
        keys, token_bucket::unlimited(), {.executor = io.get_executor(), .fail_early = true}};
    keys.hold_for("a", 30ms);
    keys.hold_for("b", 1h);
    released.clear();
    wait(pace, "a", "a", 1s);
    wait(pace, "b", "b");
    run_until(start + 50ms);
    keys.lift_hold("b");
    poll();
    EXPECT_EQ(released, (times{{"a", start + 30ms}, {"b", start + 50ms}})) << text;
  }
}

TEST_F(order, a_waiter_fails_early_once_the_estimate_that_it_hoped_for_is_closed) {
  throttle pace{sliding_log{100, 1min}, {.executor = io.get_executor(), .fail_early = true}, clock};
  receipt estimate = pace.reserve(100);
  wait(pace, "a", 50, 2s);
  run_until(300ms);
  EXPECT_TRUE(failed.empty());
  estimate = {};
  run_until(330ms);
  EXPECT_EQ(failed["a"], errc::timed_out);
}

TEST_F(order, a_wait_counts_once_however_often_it_asks) {
  throttle pace = make("1/10ms");
  pace.limit().start_counting();
  queue(pace, 'a', {}, 5);
  wait(pace, "late", {}, 15ms);
  run_until(100ms);
  EXPECT_EQ(pace.limit().counts().admitted, 5);
  EXPECT_EQ(pace.limit().counts().refused, 1);
}

TEST_F(order, what_would_have_no_effect_is_rejected) {
  throttle pace = make("1/s");
  EXPECT_REJECTED("fair", pace.acquire(demand{}.with_weight(2)));
  EXPECT_REJECTED("from 1", demand{}.with_weight(0));
  EXPECT_REJECTED("-100 to 100", demand{}.with_priority(200));
}

}  // namespace
}  // namespace dripgate::testing
