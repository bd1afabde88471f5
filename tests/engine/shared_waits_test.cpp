// Throttles and sets of limits on a store that is some way off.
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>

#include <dripgate/redis/limiter.hpp>

#include "engine/fixture.hpp"

namespace dripgate::testing {
namespace {

namespace asio = boost::asio;

class shared_waits : public ::testing::Test {
 protected:
  auto noting(int name) {
    return asio::bind_executor(
        time.io, [this, name](boost::system::error_code error, auto&&... /*receipt*/) {
          if (error) return failed.push_back(name);
          released.push_back(name);
          last_release = time.now() - timeline::start;
        });
  }

  /// Another process tries for `cost` at each `interval`.
  void compete(redis::limiter& rival, std::uint64_t cost, nanoseconds interval, nanoseconds span) {
    for (nanoseconds at{}; at < span; at += interval) {
      time.after(at, [this, &rival, cost] {
        rival.async_try_acquire(
            "", cost,
            asio::bind_executor(time.io, [this, cost](auto /*error*/, const decision& answer) {
              if (answer) taken_by_rival.emplace_back(time.now() - timeline::start, cost);
            }));
      });
    }
  }

  std::uint64_t taken_by_rival_between(nanoseconds from, nanoseconds until) const {
    std::uint64_t sum = 0;
    for (const auto& [at, cost] : taken_by_rival) sum += at > from && at < until ? cost : 0;
    return sum;
  }

  std::uint64_t remaining(gate& limit) {
    std::uint64_t left = 0;
    async_peek_all({limit.claim("")},
                   asio::bind_executor(time.io, [&](auto /*error*/, const decision& answer) {
                     left = answer.remaining();
                   }));
    time.run_for(100ms);
    return left;
  }

  timeline time;
  virtual_server server{shared_redis_port()};
  virtual_store here{time, server, {10ms}};
  virtual_store there{time, server, {1ms}};
  std::vector<int> released;
  std::vector<int> failed;
  nanoseconds last_release{};
  std::vector<std::pair<nanoseconds, std::uint64_t>> taken_by_rival;
};

TEST_F(shared_waits, a_timeout_of_zero_gets_its_answer_and_wastes_nothing) {
  redis::limiter limit{here.store, "a", sliding_log{10, 1h}};
  throttle pace{limit};
  for (int name = 0; name < 12; ++name) {
    pace.async_acquire(1, 0s, noting(name));
    if (name < 5) time.run_for(50ms);
  }
  time.run_for(50ms);
  EXPECT_EQ(released.size(), 10);
  EXPECT_EQ(failed.size(), 2);
}

TEST_F(shared_waits, a_silent_store_holds_no_waiter_far_past_its_deadline) {
  virtual_store patient{time, server, {10ms}, {.timeout = 10s}};
  redis::limiter limit{patient.store, "a", token_bucket{10, 1s}};
  throttle pace{limit};
  patient.link->set_health(virtual_link::health::loses_replies);
  pace.async_acquire(1, 500ms, noting(0));
  time.run_for(500ms);
  EXPECT_EQ(failed.size(), 1);
  time.run_for(20s);
}

TEST_F(shared_waits, waiters_of_any_cost_go_in_order) {
  for (const char* text : {"100/s burst 10", "10/100ms sliding-log", "10/100ms fixed-window",
                           "10/100ms sliding-window"}) {
    redis::limiter limit{here.store, "a", parse_policy(text)};
    throttle pace{limit};
    released.clear();
    for (int name = 0; name < 100; ++name) pace.async_acquire(1 + (name * 7 % 8), noting(name));
    time.run_for(20s);
    EXPECT_EQ(released.size(), 100) << text;
    EXPECT_TRUE(std::ranges::is_sorted(released)) << text;
  }
}

TEST_F(shared_waits, many_keys_drain_a_limit_that_they_share_at_its_rate) {
  redis::limiter each{here.store, "each", token_bucket{1, 1s}};
  redis::limiter all{here.store, "all", token_bucket{1000, 1s, 20}};
  throttle pace{std::vector<limit_source>{}, {}, time.clock};
  for (int key = 0; key < 2000; ++key)
    pace.async_acquire({each.claim(key), all.claim("")}, noting(key));
  time.run_for(2050ms);
  EXPECT_EQ(released.size(), 2000);
}

TEST_F(shared_waits, a_large_cost_gets_its_turn_among_the_small_ones_of_another_process) {
  for (const char* kind : {"sliding-log", "sliding-window", "fixed-window", "burst 9000"}) {
    const any_policy policy = parse_policy(std::string{"9000 per 500ms "} + kind);
    redis::limiter limit{here.store, "a", policy};
    redis::limiter rival{there.store, "a", policy};
    throttle pace{limit};
    released.clear();
    compete(rival, 900, 200us, 3s);
    time.run_for(750ms);
    const nanoseconds asked_at = time.now() - timeline::start;
    pace.async_acquire(8000, noting(0));
    time.run_for(4250ms);
    ASSERT_EQ(released.size(), 1) << kind;
    EXPECT_LT(last_release - asked_at, policy.get_if<sliding_window>() ? 2s : 1050ms) << kind;
    if (policy.get_if<token_bucket>() != nullptr) continue;
    EXPECT_LE(taken_by_rival_between(last_release - 15ms, last_release + 10ms), 1000) << kind;
    EXPECT_GT(taken_by_rival_between(last_release, 1h), 9000) << kind;
  }
}

TEST_F(shared_waits, a_refund_does_not_give_a_booked_turn_to_another) {
  const token_bucket policy{10, 1s, 10};
  redis::limiter limit{here.store, "a", policy};
  redis::limiter rival{there.store, "a", policy};
  throttle pace{limit};
  receipt estimate;
  const auto reserve = [&](std::uint64_t cost) {
    rival.async_try_reserve("", cost,
                            asio::bind_executor(time.io, [&](auto /*error*/, receipt got) {
                              estimate = std::move(got);
                            }));
    time.run_for(10ms);
  };
  reserve(10);
  pace.async_acquire(10, noting(0));
  time.run_for(950ms);
  reserve(9);
  time.run_for(100ms);  // in which it is passed over, and books
  estimate.settle(0);
  compete(rival, 1, 1ms, 2s);
  time.run_for(3s);
  ASSERT_EQ(released.size(), 1);
  EXPECT_EQ(taken_by_rival_between(last_release - 900ms, last_release + 50ms), 0);
}

TEST_F(shared_waits, a_booking_for_a_slow_key_holds_up_no_limit_that_others_share) {
  const token_bucket slow{1, 1s, 4};
  redis::limiter own{here.store, "own", slow};
  redis::limiter rival{there.store, "own", slow};
  redis::limiter all{here.store, "all", token_bucket{100, 1s, 100}};
  throttle pace{own, all};
  compete(rival, 1, 10ms, 10s);
  time.run_for(100ms);
  pace.async_acquire({4, 1}, noting(0));
  time.run_for(6s);
  EXPECT_EQ(remaining(all), 100);
  time.run_for(4s);
  EXPECT_EQ(released.size(), 1);
}

TEST_F(shared_waits, only_a_terminal_cancellation_ends_a_waiter_that_is_being_charged) {
  redis::limiter limit{here.store, "a", sliding_log{2, 1h}};
  throttle pace{limit};
  for (int name = 0;
       const auto kind : {asio::cancellation_type::total, asio::cancellation_type::terminal,
                          asio::cancellation_type::total}) {
    asio::cancellation_signal signal;
    pace.async_acquire(1, asio::bind_cancellation_slot(signal.slot(), noting(name++)));
    signal.emit(kind);
    time.run_for(50ms);
  }
  EXPECT_EQ(released, (std::vector{0, 2}));  // on the unit that was refunded
  EXPECT_EQ(failed, std::vector{1});
}

TEST_F(shared_waits, calls_that_the_store_refuses_use_up_no_local_limit) {
  limiter address{sliding_log{5, 1h}, time.clock};
  redis::limiter user{here.store, "user", sliding_log{1, 1h}};
  const auto ask = [&](int name, const char* key) {
    async_try_acquire_all(
        {address.claim(), user.claim(key)},
        asio::bind_executor(time.io, [this, name](auto /*error*/, const decision& answer) {
          if (answer) released.push_back(name);
        }));
  };
  for (int name = 0; name < 5; ++name) ask(name, "greedy");
  ask(5, "modest");
  time.run_for(100ms);
  EXPECT_EQ(released, (std::vector{0, 5}));
  EXPECT_EQ(address.peek().remaining(), 3);
}

TEST_F(shared_waits, calls_that_a_local_limit_refuses_use_up_no_shared_one) {
  limiter address{sliding_log{5, 1h}, time.clock};
  redis::limiter all{here.store, "all", token_bucket{100, 1s, 1000}};
  for (int name = 0; name < 500; ++name)
    async_try_acquire_all({address.claim(), all.claim("")}, noting(name));
  time.run_for(25ms);
  EXPECT_GE(remaining(all), 995);
  EXPECT_EQ(address.peek().remaining(), 0);
}

TEST_F(shared_waits, the_store_is_refunded_if_the_local_room_went_meanwhile) {
  limiter address{sliding_log{1, 1h}, time.clock};
  redis::limiter all{here.store, "all", sliding_log{10, 1h}};
  joint_decision result;
  async_try_acquire_all(
      {all.claim(""), address.claim()},
      asio::bind_executor(time.io,
                          [&](auto /*error*/, const joint_decision& answer) { result = answer; }));
  EXPECT_TRUE(address.try_acquire());
  time.run_for(100ms);
  EXPECT_EQ(result.refused_by(), 1);
  EXPECT_EQ(remaining(all), 10);
}

TEST_F(shared_waits, no_gate_is_touched_once_its_waiters_have_ended) {
  auto local = std::make_unique<keyed_limiter<>>(token_bucket{1, 1s}, time.clock);
  auto limit = std::make_unique<redis::limiter>(here.store, "a", token_bucket{1, 1s});
  auto pace = std::make_unique<throttle>(*local, *limit);
  for (int name = 0; name < 1000; ++name) pace->async_acquire(key{name % 500}, noting(name));
  asio::cancellation_signal signal;
  async_try_acquire_all({local->claim("k"), limit->claim("k")},
                        asio::bind_cancellation_slot(signal.slot(), noting(-1)));
  signal.emit(asio::cancellation_type::terminal);
  pace.reset();
  limit.reset();
  local.reset();
  time.run_for(2s);
  EXPECT_EQ(failed.size(), 1001);
}

}  // namespace
}  // namespace dripgate::testing
