// Places in flight, holds and outages, over two processes and a store that is some way off.
#include <list>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>

#include <dripgate/redis/limiter.hpp>

#include "engine/fixture.hpp"

namespace dripgate::testing {
namespace {

namespace asio = boost::asio;
using health = virtual_link::health;

class two_processes : public ::testing::Test {
 protected:
  /// With an error, it is an empty refusal.
  receipt reserve(const std::vector<claim>& claims) {
    receipt got;
    bool has_ended = false;
    async_try_reserve_all(claims, asio::bind_executor(time.io, [&](auto /*error*/, receipt answer) {
                            got = std::move(answer);
                            has_ended = true;
                          }));
    while (!has_ended) time.run_for(1ms);
    return got;
  }
  receipt reserve(gate& limit, std::uint64_t cost = 1) { return reserve({limit.claim("", cost)}); }

  /// Each holds its place for `length`.
  void submit(throttle& pace, int& done, int jobs, nanoseconds length, int priority = 0) {
    const auto work = [this, &done, length](boost::system::error_code error, receipt place) {
      if (error) return;
      const auto held = running.insert(running.end(), std::move(place));
      most_running = std::max(most_running, running.size());
      time.after(length, [this, &done, held] {
        ++done;
        running.erase(held);
      });
    };
    for (int job = 0; job < jobs; ++job) {
      pace.async_reserve(demand{}.with_priority(priority), asio::bind_executor(time.io, work));
    }
  }

  void finish(std::initializer_list<throttle*> all) {
    for (throttle* const each : all) each->close();
    time.run_for(1s);
  }

  timeline time;
  virtual_server server{shared_redis_port()};
  virtual_store here{time, server, {2ms}};
  virtual_store there{time, server, {2ms}};
  virtual_store sharing{
      time, server, {2ms}, {.when_failing = redis::on_error::local, .replicas = 2}};
  redis::limiter own{here.store, "a", in_flight{4}};
  redis::limiter other{there.store, "a", in_flight{4}};
  std::list<receipt> running;
  std::size_t most_running = 0;
};

TEST_F(two_processes, a_long_call_keeps_its_places_and_a_dead_process_loses_them) {
  const receipt held = reserve(own, 4);
  time.run_for(1h);
  EXPECT_FALSE(reserve(other));
  here.link->set_health(health::cut);
  time.run_for(8s);
  EXPECT_FALSE(reserve(other));
  time.run_for(5s);
  EXPECT_TRUE(reserve(other, 4));
}

TEST_F(two_processes, a_lost_reply_or_a_lost_release_is_put_right) {
  const receipt kept = reserve(own);
  receipt freed = reserve(own);
  here.link->set_health(health::loses_replies);
  EXPECT_FALSE(reserve(own));
  here.link->set_health(health::cut);
  freed = {};
  time.run_for(100ms);
  here.link->set_health(health::sound);
  EXPECT_EQ(reserve(other, 0).remaining(), 1);
  time.run_for(7s);
  EXPECT_EQ(reserve(other, 0).remaining(), 3);
}

TEST_F(two_processes, a_caller_that_leaves_while_the_store_decides_leaves_no_place_taken) {
  limiter local{in_flight{1}, time.clock};
  throttle pace{std::vector<limit_source>{}, {}, time.clock};
  for (const std::vector<claim>& claims :
       {std::vector{own.claim("")}, {own.claim(""), local.claim()}}) {
    for (nanoseconds after{}; after < 4ms; after += 500us) {
      std::array<asio::cancellation_signal, 2> signals;
      const auto dropping = [&](std::size_t index) {
        return asio::bind_cancellation_slot(signals.at(index).slot(),
                                            asio::bind_executor(time.io, [](auto&&...) {}));
      };
      async_try_reserve_all(claims, dropping(0));
      pace.async_reserve(claims, dropping(1));
      time.run_for(after);
      for (auto& each : signals) each.emit(asio::cancellation_type::terminal);
      time.run_for(300ms);
      EXPECT_TRUE(reserve({other.claim("", 4), local.claim()}));
      time.run_for(10ms);
    }
  }
}

TEST_F(two_processes, busy_processes_take_turns_and_keep_the_places_in_use) {
  throttle first{own};
  throttle second{other};
  std::array<int, 2> done{};
  submit(first, done[0], 1000, 100ms);
  time.run_for(50ms);
  submit(second, done[1], 1000, 100ms);
  time.run_for(10s);
  EXPECT_EQ(most_running, 4);
  EXPECT_GE(std::ranges::min(done), 150);
  EXPECT_GE(done[0] + done[1], 360);
  EXPECT_LE(here.link->script_calls(), 5000);
  finish({&first, &second});
}

TEST_F(two_processes, a_priority_counts_across_processes_for_places) {
  throttle first{own};
  throttle second{other};
  std::array<int, 2> done{};
  submit(first, done[0], 1000, 100ms);
  time.run_for(50ms);
  submit(second, done[1], 40, 100ms, 1);
  time.run_for(1300ms);
  EXPECT_EQ(done[1], 40);
  finish({&first, &second});
}

TEST_F(two_processes, a_waiter_that_its_own_key_holds_keeps_no_place_from_others) {
  redis::limiter tenants{here.store, "t", in_flight{1}};
  throttle first{tenants, own};
  throttle second{other};
  const receipt long_call = reserve({tenants.claim("ann"), own.claim("")});
  first.async_reserve(demand{tenants.claim("ann")}.with_priority(1),
                      asio::bind_executor(time.io, [](auto&&...) {}));
  int done = 0;
  submit(second, done, 1000, 100ms);
  time.run_for(5s);
  EXPECT_GE(done, 140);
  finish({&first, &second});
}

TEST_F(two_processes, in_an_outage_a_process_keeps_to_its_share_and_then_tells_the_store) {
  redis::limiter limit{sharing.store, "a", in_flight{4}};
  const receipt before = reserve(limit);
  sharing.link->set_health(health::cut);
  const receipt during = reserve(limit);
  EXPECT_TRUE(during);
  EXPECT_FALSE(reserve(limit));
  sharing.link->set_health(health::sound);
  time.run_for(4s);
  EXPECT_EQ(reserve(other, 0).remaining(), 2);
}

TEST_F(two_processes, a_pause_holds_the_other_processes_too) {
  redis::limiter mine{here.store, "b", token_bucket{1000, 1s, 100}};
  redis::limiter theirs{there.store, "b", token_bucket{1000, 1s, 100}};
  throttle first{mine};
  throttle second{theirs};
  int released = 0;
  const auto count = [&] {
    return asio::bind_executor(time.io, [&](auto /*error*/) { ++released; });
  };
  first.async_acquire("vendor", count());
  time.run_for(10ms);
  first.pause_for(2s);
  time.run_for(10ms);
  second.async_acquire("vendor", count());
  second.async_acquire(1, count());
  time.run_for(1980ms);
  EXPECT_EQ(released, 1);
  EXPECT_LE(there.link->script_calls(), 5);
  time.run_for(30ms);
  EXPECT_EQ(released, 3);
}

TEST_F(two_processes, a_hold_that_was_seen_lasts_through_an_outage) {
  redis::limiter mine{sharing.store, "b", token_bucket{1000, 1s, 100}};
  redis::limiter theirs{there.store, "b", token_bucket{1000, 1s, 100}};
  theirs.async_hold_for("", 10s, asio::bind_executor(time.io, [](auto...) {}));
  time.run_for(10ms);
  EXPECT_TRUE(reserve(mine).held());
  sharing.link->set_health(health::cut);
  time.run_for(5s);
  EXPECT_TRUE(reserve(mine).held());
  time.run_for(6s);
  EXPECT_TRUE(reserve(mine));
}

TEST_F(two_processes, steady_use_of_a_sliding_policy_goes_on_into_an_outage) {
  for (const char* text : {"400/4s sliding-log", "400/4s sliding-window"}) {
    redis::limiter mine{sharing.store, "b", parse_policy(text)};
    redis::limiter theirs{there.store, "b", parse_policy(text)};
    sharing.link->set_health(health::sound);
    int refused = 0;
    for (int call = 0; call < 500; ++call) {
      if (call == 250) sharing.link->set_health(health::cut);
      refused += reserve(mine) ? 0 : 1;
      std::ignore = reserve(theirs);
      time.run_for(22ms);
    }
    EXPECT_LE(refused, 10) << text;
  }
}

TEST_F(two_processes, processes_that_disagree_on_a_period_keep_to_the_higher_rate) {
  for (const std::string kind : {"sliding-log", "fixed-window", "sliding-window"}) {
    redis::limiter slow{here.store, "b", parse_policy("100/min " + kind)};
    redis::limiter fast{there.store, "b", parse_policy("2/s " + kind)};
    const instant start = time.now();
    int admitted = 0;
    while (time.now() < start + 5min) {
      admitted += (reserve(slow) ? 1 : 0) + (reserve(fast) ? 1 : 0);
      ASSERT_LE(admitted,
                100 + (2 * (1 + ((time.now() - start) / 1s))) + (kind == "fixed-window" ? 100 : 0))
          << kind;
      time.run_for(time.now() < start + 8s ? 10ms : 200ms);
    }
    EXPECT_GE(admitted, 250) << kind;
  }
}

}  // namespace
}  // namespace dripgate::testing
