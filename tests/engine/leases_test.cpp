// Leases, on a store that is some way off. The simulation tries them with everything else.
#include <boost/asio/bind_executor.hpp>

#include <dripgate/redis/limiter.hpp>

#include "engine/fixture.hpp"

namespace dripgate::testing {
namespace {

constexpr nanoseconds term = 50ms;
const redis::limiter_options leased{.lease = term};

class leases : public ::testing::Test {
 protected:
  template <class Handler>
  auto on_timeline(Handler handler) {
    return boost::asio::bind_executor(time.io, std::move(handler));
  }

  void call(std::vector<claim> claims) {
    async_try_acquire_all(std::move(claims),
                          on_timeline([this](auto error, const decision& answer) {
                            if (answer) return admitted.push_back(time.now() - timeline::start);
                            ++(error ? failed : refused);
                          }));
  }

  /// From now on.
  void offer(const std::vector<claim>& claims, nanoseconds interval, nanoseconds span) {
    for (nanoseconds at{}; at < span; at += interval) time.after(at, [=, this] { call(claims); });
  }

  std::uint64_t remaining(const claim& wanted) {
    std::uint64_t left = 0;
    async_peek_all({wanted},
                   on_timeline([&](auto, const decision& answer) { left = answer.remaining(); }));
    time.run_for(5ms);
    return left;
  }

  std::ptrdiff_t admitted_between(nanoseconds from, nanoseconds until) const {
    return std::ranges::lower_bound(admitted, until) - std::ranges::lower_bound(admitted, from);
  }

  std::size_t script_calls() const {
    return here.link->script_calls() + there.link->script_calls();
  }

  timeline time;
  virtual_server server{shared_redis_port()};
  virtual_store here{time, server, {1ms}, {.replicas = 2}};
  virtual_store there{time, server, {1ms}, {.replicas = 2}};
  std::vector<nanoseconds> admitted;
  std::size_t refused = 0;
  std::size_t failed = 0;
};

class leases_of_each_kind : public leases, public ::testing::WithParamInterface<const char*> {};

INSTANTIATE_TEST_SUITE_P(all, leases_of_each_kind,
                         ::testing::Values("5000/s burst 1000", "1000/200ms fixed-window",
                                           "1000/200ms sliding-window", "1000/200ms sliding-log"));

TEST_P(leases_of_each_kind, a_busy_key_under_its_limit_seldom_asks_the_store) {
  redis::limiter limit{here.store, "a", parse_policy(GetParam()), leased};
  offer({limit.claim("k")}, 400us, 2s);
  time.run_for(3s);
  EXPECT_EQ(admitted.size(), 5000);
  EXPECT_LT(script_calls(), 200);
}

TEST_P(leases_of_each_kind, an_uneven_flood_gets_the_limit_and_no_more) {
  const any_policy policy = parse_policy(GetParam());
  redis::limiter busy{here.store, "a", policy, leased};
  redis::limiter quiet{there.store, "a", policy, leased};
  offer({busy.claim("k")}, 50us, 1399ms);
  offer({quiet.claim("k")}, 5ms, 1400ms);
  time.run_for(2s);
  EXPECT_GE(admitted_between(400ms, 1400ms), 4850);
  const bool is_bucket = policy.get_if<token_bucket>() != nullptr;
  EXPECT_LE(admitted.size(), is_bucket ? 8000 : 7000);
  EXPECT_LT(script_calls(), 1500);
}

TEST_P(leases_of_each_kind, a_rested_key_admits_its_whole_allowance_at_once) {
  redis::limiter limit{here.store, "a", parse_policy(GetParam()), leased};
  redis::limiter roomy{here.store, "b", token_bucket{1, 1h, 5000}, leased};
  call({limit.claim("k"), roomy.claim("k")});
  time.run_for(5ms);
  for (int each = 1; each < 1000; ++each) call({limit.claim("k"), roomy.claim("k")});
  time.run_for(100ms);
  EXPECT_EQ(admitted.size(), 1000);
}

TEST_P(leases_of_each_kind, waiters_go_in_order_and_at_the_rate) {
  redis::limiter limit{here.store, "a", parse_policy(GetParam()), leased};
  throttle pace{limit};
  std::vector<int> order;
  for (int waiter = 0; waiter < 6000; ++waiter) {
    pace.async_acquire(1, on_timeline([&, waiter](auto error) {
                         if (!error) order.push_back(waiter);
                       }));
  }
  time.run_for(1230ms);
  EXPECT_EQ(order.size(), 6000);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST_F(leases, a_lease_ends_at_the_edge_of_its_window) {
  redis::limiter limit{here.store, "a", fixed_window{1000, 200ms}, leased};
  offer({limit.claim("k")}, 1ms, 195ms);
  time.run_for(202ms);
  for (int each = 0; each < 2000; ++each) call({limit.claim("k")});
  time.run_for(150ms);
  EXPECT_EQ(admitted_between(200ms, 400ms), 1000);
}

TEST_F(leases, what_a_window_did_not_use_goes_back_after_the_term) {
  for (const char* const text : {"9000/day calendar", "9000/h fixed-window", "9000/h sliding-log",
                                 "9000/h sliding-window"}) {
    redis::limiter limit{here.store, "a", parse_policy(text), leased};
    redis::limiter onlooker{there.store, "a", parse_policy(text)};
    offer({limit.claim("k")}, 200us, 100ms);
    time.run_for(100ms);
    EXPECT_LT(remaining(onlooker.claim("k")), 8500) << text;
    time.run_for(term);
    EXPECT_EQ(remaining(onlooker.claim("k")), 8500) << text;
  }
}

TEST_F(leases, a_limiter_that_ends_and_a_store_that_closes_give_back_at_once) {
  const any_policy policy = fixed_window{9000, 1h};
  redis::limiter onlooker{there.store, "a", policy};
  for (const bool closes : {false, true}) {
    std::optional<redis::limiter> limit{std::in_place, here.store, "a", policy, leased};
    offer({limit->claim(closes ? "1" : "0")}, 200us, 100ms);
    time.run_for(102ms);
    closes ? here.store.close() : limit.reset();
    time.run_for(3ms);
    EXPECT_EQ(remaining(onlooker.claim(closes ? "1" : "0")), 8500);
  }
}

TEST_F(leases, a_slow_bucket_loses_little_to_calls_that_come_in_spikes) {
  redis::limiter limit{here.store, "a", token_bucket{1, 1h, 3000}, leased};
  for (int spike = 0; spike < 40; ++spike) {
    offer({limit.claim("k")}, 200us, 20ms);
    time.run_for(spike % 2 == 0 ? 80ms : 1s);
  }
  EXPECT_GE(admitted.size(), 2900);
  EXPECT_LE(admitted.size(), 3000);
}

TEST_F(leases, a_bucket_that_fills_between_clumps_of_calls_loses_little) {
  const auto run = [&](const redis::limiter_options& options) {
    const any_policy policy = parse_policy("1000/s burst 50");
    redis::limiter one{here.store, std::to_string(options.lease.count()), policy, options};
    redis::limiter other{there.store, std::to_string(options.lease.count()), policy, options};
    for (nanoseconds at{}; at < 9s; at += 30ms) {
      time.after(at, [&, at] {
        if (at % 60ms == 0s) offer({one.claim("k")}, 100us, 3ms);
        if (at % 90ms == 0s) offer({other.claim("k")}, 100us, 4500us);
      });
    }
    time.run_for(10s);
    return static_cast<double>(std::exchange(admitted, {}).size());
  };
  EXPECT_GE(run(leased) / run({}), 0.97);
}

TEST_F(leases, waiters_keep_their_order_while_processes_compete) {
  for (const redis::limiter_options& options : {leased, {}}) {
    const any_policy policy = parse_policy("1000/s burst 100");
    virtual_store far{time, server, {5ms, 1ms}, {.replicas = 2}};
    redis::limiter own{far.store, std::to_string(options.lease.count()), policy, options};
    redis::limiter rival{there.store, std::to_string(options.lease.count()), policy, options};
    throttle pace{own};
    std::vector<int> order;
    for (int waiter = 0; waiter < 2000; ++waiter) {
      time.after(1700us * waiter, [&, waiter] {
        pace.async_acquire(1, on_timeline([&, waiter](auto) { order.push_back(waiter); }));
      });
    }
    offer({rival.claim("")}, 1500us, 3s);
    time.run_for(6s);
    EXPECT_EQ(order.size(), 2000);
    EXPECT_TRUE(std::ranges::is_sorted(order));
  }
}

TEST_F(leases, a_cold_key_and_a_burst_of_one_take_none) {
  redis::limiter cold{here.store, "a", token_bucket{1000, 1s, 1000}, leased};
  redis::limiter narrow{here.store, "b", token_bucket{1000, 1s}, leased};
  remaining(cold.claim("k"));  // which loads the script
  const std::size_t before = script_calls();
  offer({cold.claim("k")}, 110ms, 1100ms);
  time.run_for(2s);
  EXPECT_EQ(script_calls() - before, 10);
  offer({narrow.claim("k")}, 2ms, 200ms);
  time.run_for(1s);
  EXPECT_EQ(script_calls() - before, 110);
  EXPECT_EQ(admitted.size(), 110);
}

TEST_F(leases, a_set_that_is_refused_uses_nothing_of_a_lease) {
  redis::limiter all{here.store, "all", fixed_window{9000, 1h}, leased};
  redis::limiter each{here.store, "each", fixed_window{1, 1h}, leased};
  for (int user = 0; user < 500; ++user) {
    for (const nanoseconds at : {400us * user, 400us * user + 100us}) {
      time.after(at, [&, user] { call({all.claim(""), each.claim(user)}); });
    }
  }
  time.run_for(1s);
  EXPECT_EQ(admitted.size(), 500);
  EXPECT_EQ(remaining(all.claim("")), 8500);
}

TEST_F(leases, a_receipt_settles_against_what_the_lease_paid) {
  redis::limiter limit{here.store, "a", sliding_log{90'000, 1h}, leased};
  for (std::uint64_t each = 0; each < 500; ++each) {
    time.after(200us * each, [&, each] {
      limit.async_try_reserve("k", 10, on_timeline([&, each](auto, receipt turn) {
                                const auto kept = std::make_shared<receipt>(std::move(turn));
                                time.after(each % 4 < 2 ? 1ms : 2 * term,
                                           [=] { kept->settle(each % 2 == 0 ? 1 : 13); });
                              }));
    });
  }
  time.run_for(1s);
  EXPECT_EQ(remaining(limit.claim("k")), 90'000 - (500 * 7));
}

TEST_F(leases, a_hold_stops_this_process_at_once_and_others_within_a_term) {
  const any_policy policy = token_bucket{100'000, 1s, 100'000};
  redis::limiter limit{here.store, "a", policy, leased};
  redis::limiter other{there.store, "a", policy, leased};
  for (redis::limiter* const holder : {&limit, &other}) {
    const claim wanted = limit.claim(holder == &limit ? "0" : "1");
    const nanoseconds held_at = time.now() - timeline::start + 100ms;
    offer({wanted}, 200us, 300ms);
    time.run_for(100ms);
    holder->async_hold_for(holder == &limit ? "0" : "1", 1h, on_timeline([](auto...) {}));
    time.run_for(300ms);
    EXPECT_GT(admitted.back(), held_at - 1ms);
    EXPECT_LE(admitted.back(), held_at + (holder == &limit ? 1ms : term));
  }
}

TEST_F(leases, a_reset_elsewhere_and_a_new_policy_take_effect_within_a_term) {
  redis::limiter limit{here.store, "a", fixed_window{300, 1h}, leased};
  redis::limiter other{there.store, "a", fixed_window{300, 1h}};
  offer({limit.claim("k")}, 200us, 400ms);
  time.run_for(200ms);
  EXPECT_EQ(admitted.size(), 300);
  other.async_reset("k", on_timeline([](auto) {}));
  time.run_for(term);
  EXPECT_GT(admitted.size(), 400);
  limit.set_policy(fixed_window{10, 1h});
  time.run_for(1s);
  EXPECT_LE(admitted.back(), 203ms + term);
}

TEST_F(leases, a_waiter_gets_what_another_process_gives_back) {
  for (const char* const text : {"9000/month", "9000/day sliding-log", "9000/h fixed-window"}) {
    redis::limiter limit{here.store, "a", parse_policy(text), leased};
    redis::limiter other{there.store, "a", parse_policy(text)};
    throttle pace{other};
    offer({limit.claim("")}, 200us, 100ms);
    time.run_for(101ms);
    bool is_released = false;
    pace.async_acquire(8500, on_timeline([&](auto error) { is_released = !error; }));
    time.run_for(term + 15ms);
    EXPECT_TRUE(is_released) << text;
    time.run_for(300ms);
    nanoseconds wait{};
    limit.async_peek("", 1000,
                     on_timeline([&](auto, decision told) { wait = told.retry_after(); }));
    time.run_for(5ms);
    EXPECT_GT(wait, 50min) << text;
  }
}

TEST_F(leases, what_goes_back_undoes_no_reset_or_lowering) {
  const any_policy policy = fixed_window{9000, 1h};
  redis::limiter limit{here.store, "a", policy, leased};
  redis::limiter other{there.store, "a", policy};
  for (const std::uint64_t most : {0U, 8490U, 8999U, 9000U}) {
    offer({limit.claim(most)}, 200us, 100ms);
    time.run_for(101ms);
    if (most == 9000) {
      other.async_reset(most, on_timeline([](auto) {}));
      call({other.claim(most, 9000)});
    } else {
      async_ask_all({other.claim(most, most)}, intent::lower, on_timeline([](auto&&...) {}));
    }
    time.run_for(200ms);
    EXPECT_EQ(remaining(other.claim(most)), most == 9000 ? 0 : std::min<std::uint64_t>(most, 8500));
  }
}

TEST_F(leases, a_new_count_loses_no_lease) {
  redis::limiter limit{here.store, "a", parse_policy("9000/month"), leased};
  offer({limit.claim("k")}, 200us, 100ms);
  time.run_for(101ms);
  limit.set_policy(parse_policy("20000/month"));
  time.run_for(200ms);
  EXPECT_EQ(remaining(limit.claim("k")), 19'500);
}

TEST_F(leases, a_lone_caller_is_told_what_remains_and_how_long_to_wait) {
  redis::limiter quota{here.store, "a", parse_policy("9000/month"), leased};
  redis::limiter bucket{here.store, "b", parse_policy("1000/s burst 100"), leased};
  const auto ask = [&](redis::limiter& limit) {
    std::optional<decision> told;
    limit.async_try_acquire("k", 1, on_timeline([&](auto, decision answer) { told = answer; }));
    while (!told) time.run_for(100us);
    return *told;
  };
  for (std::uint64_t left = 9000; left > 6000; --left) ASSERT_EQ(ask(quota).remaining(), left - 1);
  for (int refusals = 0; refusals < 100;) {
    const decision answer = ask(bucket);
    if (answer) continue;
    time.run_for(answer.retry_after());
    ASSERT_TRUE(ask(bucket));
    ++refusals;
  }
}

TEST_F(leases, no_failure_mode_turns_an_outage_into_a_lease) {
  for (const auto mode : {redis::on_error::deny, redis::on_error::allow, redis::on_error::local}) {
    virtual_store own{time, server, {1ms}, {.when_failing = mode, .replicas = 4}};
    redis::limiter limit{own.store, std::to_string(static_cast<int>(mode)),
                         token_bucket{4000, 1s, 400}, leased};
    const nanoseconds began = time.now() - timeline::start;
    offer({limit.claim("k")}, 125us, 1500ms);
    time.run_for(300ms);
    own.link->set_health(virtual_link::health::cut);
    time.run_for(700ms);
    own.link->set_health(virtual_link::health::sound);
    time.run_for(1s);
    const double expected = std::array{0, 3200, 400}.at(static_cast<std::size_t>(mode));
    EXPECT_NEAR(static_cast<double>(admitted_between(began + 600ms, began + 1s)), expected, 10);
    EXPECT_NEAR(static_cast<double>(admitted_between(began + 1250ms, began + 1500ms)), 1000, 100);
  }
}

TEST_F(leases, a_term_outside_its_range_is_rejected) {
  for (const nanoseconds wrong : std::array<nanoseconds, 3>{-1s, 999us, 61s}) {
    EXPECT_THROW((redis::limiter{here.store, "a", token_bucket{1, 1s}, {.lease = wrong}}),
                 std::invalid_argument);
  }
}

}  // namespace
}  // namespace dripgate::testing
