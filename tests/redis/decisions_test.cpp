// What the script decides and stores, against a real server.
#include <future>
#include <random>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/use_future.hpp>

#include <dripgate/throttle.hpp>

#include "redis/server.hpp"
#include "support/behaviours.hpp"

namespace dripgate::testing {
namespace {

/// Every subject shares one server, and those on one clock share a store.
template <bool Mixes>
subject shared(const any_policy& policy, manual_clock& clock) {
  static const redis_server server;
  static std::weak_ptr<redis::store> current;
  static int subjects = 0;
  std::shared_ptr store = current.lock();
  if (!store) {
    current = store = std::make_shared<redis::store>(
        server.url(), redis::store_options{.timeout = 20s, .refusal_memory = 0s}, clock);
  }
  auto* const limit =
      new redis::limiter{*store, std::to_string(++subjects), policy, {.mixes_kinds = Mixes}};
  const auto keep_store = [store](const redis::limiter* done) { delete done; };
  return subject_of(std::shared_ptr<redis::limiter>{limit, keep_store}, "key");
}

INSTANTIATE_TEST_SUITE_P(redis, behaviours, ::testing::Values(shared<false>));
INSTANTIATE_TEST_SUITE_P(redis, keyed_behaviours, ::testing::Values(shared<true>));

class in_redis : public ::testing::Test {
 protected:
  redis_server server;
  manual_clock clock;
  redis::store on_manual_clock{server.url(), {.timeout = 20s}, clock};
  redis::store store{server.url(), {.timeout = 20s}};
};

TEST_F(in_redis, all_sixteen_digits_of_a_time_are_stored) {
  redis::limiter limit{on_manual_clock, "a", token_bucket{1, 1s}};
  clock.set(instant{1'824'192'940'134'586us});
  EXPECT_TRUE(limit.try_acquire("k"));
  clock.advance(999'999us);
  EXPECT_EQ(limit.try_acquire("k").retry_after(), 1us);
  clock.advance(1us);
  EXPECT_TRUE(limit.try_acquire("k"));
}

TEST_F(in_redis, a_host_with_a_slow_clock_earns_nothing) {
  manual_clock slow_clock;
  redis::store slow_store{server.url(), {.timeout = 20s}, slow_clock};
  redis::limiter right{on_manual_clock, "a", token_bucket{2, 1s, 4}};
  redis::limiter slow{slow_store, "a", token_bucket{2, 1s, 4}};
  clock.advance(10s);
  int admitted = 0;
  for (int call = 0; call < 9; ++call, clock.advance(10ms)) {
    admitted += (call == 4 ? slow : right).try_acquire("k") ? 1 : 0;
  }
  EXPECT_EQ(admitted, 4);
}

TEST_F(in_redis, a_key_is_hashed_and_expires_when_it_is_rested) {
  for (const auto& [text, least, most] : {std::tuple{"1/100s", 90'000, 100'002},
                                          {"1/100s sliding-log", 90'000, 100'002},
                                          {"1/366days fixed-window", 1, 0},
                                          {"1/100s sliding-window", 90'000, 200'002}}) {
    redis::limiter limit{store, "a:{b}", parse_policy(text)};
    EXPECT_TRUE(limit.try_acquire("abc"));
    const std::string key = "dripgate:a%3A%7Bb%7D:" + std::string{limit.policy().name()} +
                            ":{ba7816bf8f01cfea414140de5dae2223}";
    const std::int64_t left = std::stoll(server.run({"PTTL", key}));
    EXPECT_GE(left, least) << text;
    EXPECT_LE(left, most > 0 ? most : max_period / 1ms) << text;
    limit.reset("abc");
    EXPECT_EQ(server.run({"EXISTS", key}), "0");
  }
}

TEST_F(in_redis, the_stored_format_is_the_documented_one) {
  using namespace std::string_literals;
  clock.set(instant{1us});
  for (const char* text : {"3/258us", "3/258us sliding-window", "3/258us sliding-log"}) {
    EXPECT_TRUE(redis::limiter(on_manual_clock, "a", parse_policy(text)).try_acquire("abc"));
  }
  const auto key = [](const std::string& kind) {
    return "dripgate:a:" + kind + ":{ba7816bf8f01cfea414140de5dae2223}";
  };
  const auto number = [](char value) { return value + std::string(6, '\0'); };
  const std::string version_and_period = "\1\2\1\0\0\0\0\0\0"s;
  EXPECT_EQ(server.run({"GET", key("token-bucket")}),
            version_and_period + "\3\0\0\0\0"s + number(87) + number(0) + number(1));
  EXPECT_EQ(server.run({"GET", key("sliding-window")}),
            version_and_period + number(0) + number(1) + number(1) + number(0));
  EXPECT_EQ(server.run({"LINDEX", key("sliding-log"), "0"}),
            '\1' + number(1) + "\0\0"s + number(1) + number(1));
}

TEST_F(in_redis, unknown_state_is_an_error_for_its_key_alone) {
  for (const char* text : five_a_second) {
    redis::limiter limit{on_manual_clock, "a", parse_policy(text)};
    const std::string key =
        "dripgate:a:" + std::string{limit.policy().name()} + ":{ba7816bf8f01cfea414140de5dae2223}";
    for (const std::vector<std::string>& damage :
         {std::vector<std::string>{"SET", key, std::string(35, '\2')},
          {"SET", key, std::string(37, '\2')},
          {"SET", key, "1"},
          {"HSET", key, "a", "b"},
          {"RPUSH", key, std::string(24, '\2')}}) {
      server.run({"FLUSHALL"});
      server.run(damage);
      std::error_code error;
      EXPECT_FALSE(limit.try_acquire("abc", 1, error));
      EXPECT_EQ(error, errc::store_state_unreadable) << text << damage[0];
      EXPECT_THROW(std::ignore = try_acquire_all(limit.claim("other"), limit.claim("abc")),
                   std::system_error);
      EXPECT_EQ(limit.peek("other").remaining(), 5);
    }
  }
}

TEST_F(in_redis, past_its_most_entries_a_log_merges_calls_and_still_counts_them) {
  const std::string key = "dripgate:a:sliding-log:{ba7816bf8f01cfea414140de5dae2223}";
  server.run({"EVAL",
              "for i = 1, 2^20 - 1 do redis.call('RPUSH', KEYS[1], struct.pack('<BI7HI7I7', 1, i, "
              "0, 1, i)) end",
              "1", key});
  redis::limiter limit{on_manual_clock, "a", sliding_log{max_count, 1h}};
  clock.advance(1min);
  for (int call = 0; call < 100; ++call, clock.advance(1us)) EXPECT_TRUE(limit.try_acquire("abc"));
  EXPECT_EQ(server.run({"LLEN", key}), std::to_string((1 << 20) + 1));
  EXPECT_EQ(limit.peek("abc").remaining(), max_count - (1 << 20) - 99);
}

TEST_F(in_redis, use_beyond_a_smaller_policy_stays_as_a_debt) {
  redis::limiter limit{on_manual_clock, "a", token_bucket{10, 1s, 10}};
  EXPECT_TRUE(limit.try_acquire("k", 10));
  limit.set_policy(token_bucket{1, 1s, 2});
  EXPECT_EQ(limit.peek("k").retry_after(), 9s);
  limit.set_policy(sliding_log{2, 1s});
  EXPECT_TRUE(limit.try_acquire("k", 2));
}

TEST_F(in_redis, a_changed_rate_converts_as_in_one_process_over_the_whole_range) {
  std::mt19937_64 random{5};
  const auto any_bucket = [&] {
    const std::uint64_t count = max_count - (random() % (max_count / 2));
    return token_bucket{
        count,
        1us + std::chrono::nanoseconds{(random() % 30'000'000'000'000'000) >> (random() % 50)},
        max_count};
  };
  for (int round = 0; round < 200; ++round) {
    limiter local{any_bucket(), clock};
    redis::limiter remote{on_manual_clock, "a", local.policy()};
    const std::uint64_t cost = 1 + ((random() % max_count) >> (random() % 40));
    EXPECT_TRUE(local.try_acquire(cost) && remote.try_acquire(round, cost));
    local.set_policy(any_bucket());
    remote.set_policy(local.policy());
    ASSERT_EQ(remote.peek(round).reset_after(), local.peek().reset_after());
    ASSERT_EQ(remote.peek(round).remaining(), local.peek().remaining());
  }
}

TEST_F(in_redis, in_a_roll_out_old_and_new_keep_to_the_higher_rate) {
  for (const std::string kind : {"burst 10", "sliding-log", "fixed-window", "sliding-window"}) {
    redis::limiter faster{on_manual_clock, "a", parse_policy("10/7s " + kind)};
    redis::limiter slower{on_manual_clock, "a", parse_policy("10/10s " + kind)};
    std::mt19937_64 random{1};
    int admitted = 0;
    for (int call = 0; call < 2800; ++call, clock.advance(250ms)) {
      admitted += (random() % 2 == 0 ? faster : slower).try_acquire("k") ? 1 : 0;
    }
    EXPECT_LE(admitted, 1010) << kind;
    EXPECT_GE(admitted, kind == "sliding-window" ? 350 : 400) << kind;  // carried use does not fade
  }
}

TEST_F(in_redis, calls_in_flight_travel_together_and_decide_as_one_by_one) {
  for (const char* text : five_a_second) {
    boost::asio::io_context io;
    redis::store own{server.url(), {.timeout = 20s, .executor = io.get_executor()}, clock};
    redis::limiter remote{own, "a", parse_policy(text)};
    keyed_limiter local{parse_policy(text), clock};
    const int before = server.script_calls();
    int answered = 0;
    for (int call = 0; call < 200; ++call) {
      const int key = call % 7;
      const std::uint64_t cost = key == 0 ? static_cast<std::uint64_t>(call) % 3 : 1;
      const auto compare = [&, expected = local.try_acquire(key, cost)](auto error,
                                                                        const decision& answer) {
        EXPECT_FALSE(error);
        EXPECT_EQ(answer.retry_after(), expected.retry_after()) << text;
        EXPECT_EQ(answer.remaining(), expected.remaining()) << text;
        if (++answered == 200) own.close();
      };
      remote.async_try_acquire(key, cost, boost::asio::bind_executor(io, compare));
    }
    io.run();
    EXPECT_EQ(server.script_calls() - before, 1);
  }
}

TEST_F(in_redis, a_refusal_is_remembered_briefly_and_a_refund_ends_it) {
  redis::limiter limit{on_manual_clock, "a", token_bucket{1, 1h}};
  receipt estimate = limit.async_try_reserve("k", 1, boost::asio::use_future).get();
  for (int call = 0; call < 1000; ++call, clock.advance(1ms)) {
    ASSERT_EQ(limit.try_acquire("k").retry_after(), 1h - call * 1ms);
  }
  EXPECT_EQ(server.script_calls(), 1 + 10);
  EXPECT_FALSE(limit.try_acquire("k"));
  limit.async_reset("k", boost::asio::use_future).get();
  estimate = limit.try_reserve("k", 1);
  EXPECT_FALSE(limit.try_acquire("k"));
  estimate.settle(0);
  EXPECT_TRUE(limit.try_acquire("k"));
}

TEST_F(in_redis, a_throttle_waits_on_it_in_order) {
  redis::limiter limit{store, "a", token_bucket{200, 1s}};
  throttle pace{limit, {.max_threads = 1}};
  const instant start = default_clock::now();
  std::vector<int> order;
  std::vector<std::future<void>> jobs(20);
  for (int number = 0; auto& job : jobs)
    job = pace.submit([&order, own = number++] { order.push_back(own); }, "k");
  EXPECT_FALSE(pace.try_acquire_for("k", 1ms));
  for (auto& job : jobs) job.get();
  EXPECT_TRUE(std::ranges::is_sorted(order));
  EXPECT_GE(default_clock::now() - start, 19 * 5ms - 1ms);
}

TEST_F(in_redis, a_refund_or_a_new_policy_wakes_waiters_even_while_one_asks) {
  redis::limiter limit{store, "a", sliding_log{10, 1h}};
  throttle pace{limit};
  receipt estimate = pace.reserve(10);
  auto first = pace.async_acquire(10, 20s, boost::asio::use_future);
  estimate.settle(0);
  first.get();
  std::vector<std::future<void>> many(20'000);
  for (auto& each : many) each = pace.async_acquire(1, 60s, boost::asio::use_future);
  pace.set_policy(token_bucket::unlimited());
  for (auto& each : many) each.get();
  EXPECT_EQ(pace.waiting(), 0);
}

TEST_F(in_redis, a_throttle_and_then_its_limiter_may_go_while_turns_fall_due) {
  for (int round = 0; round < 20; ++round) {
    auto limit = std::make_unique<redis::limiter>(store, "a", token_bucket{200, 1s});
    auto pace = std::make_unique<throttle>(*limit);
    std::vector<std::future<void>> turns(2000);
    for (int number = 0; auto& each : turns)
      each = pace->async_acquire(key{number++ % 500}, boost::asio::use_future);
    std::this_thread::sleep_for(round * 500us);
    pace.reset();
    limit.reset();
    for (auto& each : turns) EXPECT_EQ(each.wait_for(20s), std::future_status::ready);
  }
}

TEST_F(in_redis, local_and_shared_limits_are_decided_together) {
  keyed_limiter address{sliding_log{3, 1h}};
  redis::limiter user{store, "user", sliding_log{20, 1h}};
  std::atomic admitted = 0;
  std::vector<std::jthread> threads(8);
  for (int own = 0; auto& thread : threads) {
    thread = std::jthread{[&, key = own++ / 2] {
      for (int call = 0; call < 20; ++call)
        admitted += try_acquire_all(address.claim(key), user.claim("u")) ? 1 : 0;
    }};
  }
  threads.clear();
  EXPECT_EQ(admitted, 12);
  EXPECT_EQ(user.peek("u").remaining(), 8);
  receipt estimate = try_reserve_all(address.claim("new", 2), user.claim("u", 8));
  estimate.settle({1, 3});
  EXPECT_EQ(address.peek("new").remaining() + user.peek("u").remaining(), 2 + 5);
}

TEST_F(in_redis, a_throttles_callback_may_block_on_it) {
  redis::limiter limit{store, "a", token_bucket{1, 1s}};
  throttle pace{token_bucket{1, 1s}};
  std::promise<decision> answer;
  pace.async_acquire(1, [&](auto /*error*/) { answer.set_value(limit.try_acquire("k")); });
  EXPECT_TRUE(answer.get_future().get());
}

TEST_F(in_redis, far_back_in_a_log_an_estimate_is_still_settled) {
  const std::string key = "dripgate:a:sliding-log:{ba7816bf8f01cfea414140de5dae2223}";
  for (const std::uint64_t later : {1000U, 10'000U, 20'000U}) {
    server.run({"FLUSHALL"});
    clock.set(instant{});
    redis::limiter limit{on_manual_clock, "a", sliding_log{100'000, 1h}};
    std::array<receipt, 3> early;
    for (receipt& each : early) {
      clock.advance(1us);
      each = limit.try_reserve("abc", 10);
    }
    const std::string fill =
        "for i = 1, ARGV[1] do redis.call('RPUSH', KEYS[1], struct.pack('<BI7HI7I7', 1, 3 + i, 0, "
        "1, 30 + i)) end redis.call('PERSIST', KEYS[1])";
    server.run({"EVAL", fill, "1", key, std::to_string(later)});
    clock.advance(1min);
    early[2].settle(9);
    early[1].settle(0);
    early[0].settle(later == 20'000 ? 10 : 15);
    EXPECT_EQ(limit.peek("abc").remaining(), 100'000 - later - (later == 20'000 ? 19 : 24));
  }
}

TEST_F(in_redis, a_reset_reaches_every_kind_and_leaves_holds_and_places) {
  redis::limiter plans{on_manual_clock, "a", parse_policy("0/s"), {.mixes_kinds = true}};
  EXPECT_TRUE(plans.try_acquire("k", sliding_log{5, 1h}, 3));
  EXPECT_TRUE(plans.try_acquire("k", parse_policy("5/month"), 2));
  plans.hold_for("k", 1s);
  plans.reset("k");
  EXPECT_TRUE(plans.peek("k", sliding_log{5, 1h}).held());
  clock.advance(1s);
  EXPECT_TRUE(plans.try_acquire("k", sliding_log{5, 1h}, 5));

  redis::limiter places{on_manual_clock, "b", in_flight{0}};
  redis::limiter others{on_manual_clock, "b", in_flight{1}};
  const receipt held = others.try_reserve("k");
  places.reset("k");
  EXPECT_FALSE(places.try_reserve("k", in_flight{1}));
}

TEST_F(in_redis, another_kind_may_be_brought_only_where_all_kinds_are_read) {
  redis::limiter limit{store, "a", token_bucket{1, 1s}};
  EXPECT_TRUE(limit.try_acquire("k", token_bucket{5, 1s}));
  EXPECT_THROW(std::ignore = limit.try_acquire("k", sliding_log{5, 1s}), std::invalid_argument);
}

TEST_F(in_redis, a_set_from_text_keeps_its_use_when_limits_are_added_or_reordered) {
  const auto set_of = [&](const char* text) {
    return redis::make_limiter_set(on_manual_clock, "a", parse_policies(text));
  };
  EXPECT_TRUE(set_of("9/day sliding-log; 3/h sliding-log").try_acquire("k", 3));
  EXPECT_EQ(set_of("1/s; 3/h sliding-log; 9/day sliding-log").try_acquire("k").refused_by(), 1);
  EXPECT_THROW(set_of("1/s; 2/s"), std::invalid_argument);
}

TEST_F(in_redis, limits_that_nothing_could_decide_together_are_rejected) {
  redis::limiter one{store, "a", token_bucket{1, 1s}};
  redis::limiter other{on_manual_clock, "a", token_bucket{1, 1s}};
  EXPECT_THROW(std::ignore = try_acquire_all(one.claim(1), other.claim(1)), std::invalid_argument);
  std::vector<claim> many(101);
  for (int key = 0; claim & each : many) each = one.claim(key++);
  EXPECT_THROW(std::ignore = try_acquire_all(many), std::invalid_argument);
  many.pop_back();
  EXPECT_TRUE(try_acquire_all(many));
}

TEST(redis_leases, on_a_clock_that_stands_still_every_call_that_fits_is_admitted) {
  const redis_server server;
  manual_clock clock;
  redis::store store{server.url(), {.timeout = 20s}, clock};
  for (const char* const text :
       {"1000/day fixed-window", "1000/s burst 1000", "1000/h sliding-log"}) {
    redis::limiter limit{store, "a", parse_policy(text), {.lease = 50ms}};
    int admitted = 0;
    for (int call = 0; call < 1100; ++call) admitted += limit.try_acquire("k") ? 1 : 0;
    EXPECT_EQ(admitted, 1000) << text;
  }
}

}  // namespace
}  // namespace dripgate::testing
