// One server that stops, freezes or forgets. tests/program has TLS, Sentinel and Cluster.
#include <atomic>
#include <future>

#include <gtest/gtest.h>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/use_future.hpp>

#include "redis/server.hpp"

namespace dripgate::testing {
namespace {

bool answers(redis::limiter& limit) {
  std::error_code error;
  std::ignore = limit.peek("probe", 1, error);
  return !error;
}

int admitted_of(int calls, redis::limiter& limit, std::string_view key) {
  int admitted = 0;
  for (int call = 0; call < calls; ++call) admitted += limit.try_acquire(key) ? 1 : 0;
  return admitted;
}

TEST(redis_faults, a_malformed_url_is_rejected_without_showing_it) {
  for (const char* url :
       {"", "localhost:6379", "http://127.0.0.1", "redis://", "redis://:se cret@127.0.0.1",
        "redis://:secret/1@127.0.0.1", "redis://127.0.0.1:70000", "redis://127.0.0.1/x",
        "redis://127.0.0.1?secret", "redis://127.0.0.1?ca=x", "unix://relative",
        "rediss://:secret@127.0.0.1?ssl_cert_reqs=none", "rediss://:secret@127.0.0.1/#insecure",
        "rediss://127.0.0.1?server_cert=/absent"}) {
    try {
      const redis::store store{url};
      ADD_FAILURE() << url;
    } catch (const std::invalid_argument& fault) {
      EXPECT_EQ(std::string{fault.what()}.find("cret"), std::string::npos);
    }
  }
}

TEST(redis_faults, it_recovers_from_a_restart_a_flush_and_a_closed_connection) {
  redis_server server;
  std::atomic<int> changes = 0;
  redis::store store{server.url(), {.timeout = 5s, .on_status = [&](auto, auto) { ++changes; }}};
  redis::limiter limit{store, "a", token_bucket{1, 1h, 10}};
  EXPECT_FALSE(store.wait_until_tried());
  server.run({"SCRIPT", "FLUSH"});
  EXPECT_EQ(limit.try_acquire("k").remaining(), 9);
  server.stop();
  for (int call = 0; call < 100; ++call) EXPECT_FALSE(answers(limit));
  server.start();
  EXPECT_TRUE(eventually([&] { return answers(limit) && changes == 2; }));
  server.run({"CLIENT", "KILL", "TYPE", "normal"});
  EXPECT_TRUE(eventually([&] { return answers(limit); }));
}

TEST(redis_faults, blocking_callers_and_others_all_get_answers_however_they_alternate) {
  const redis_server server;
  redis::store store{server.url(), {.timeout = 20s}};
  redis::limiter limit{store, "a", token_bucket{1, 1h, 100'000}};
  const auto call_in_runs = [&](int pause_us) {
    for (int run = 0; run < 60; ++run) {
      EXPECT_EQ(admitted_of(10, limit, "k"), 10);
      if (run % 3 == 0) {
        EXPECT_TRUE(limit.async_try_acquire("k", 1, boost::asio::use_future).get());
      }
      std::this_thread::sleep_for(std::chrono::microseconds{pause_us * (run % 7)});
    }
  };
  std::jthread other{call_in_runs, 900};
  call_in_runs(500);
  other.join();
  EXPECT_EQ(limit.peek("k").remaining(), 100'000 - (2 * 620));
  // Its connection is now in the hands of a caller who is not looking.
  EXPECT_EQ(admitted_of(10, limit, "k"), 10);
  server.run({"CLIENT", "KILL", "TYPE", "normal"});
  std::this_thread::sleep_for(1ms);
  EXPECT_TRUE(answers(limit));
}

TEST(redis_faults, a_call_whose_reply_is_lost_is_not_sent_again) {
  const redis_server server;
  redis::store store{server.url(), {.timeout = 300ms}};
  redis::limiter limit{store, "a", token_bucket{10, 1h, 10}};
  EXPECT_TRUE(eventually([&] { return answers(limit); }));
  server.signal(SIGSTOP);
  std::error_code error;
  EXPECT_FALSE(limit.try_acquire("k", 1, error));
  EXPECT_EQ(error, errc::store_timed_out);
  // These find no connection, so they must never reach the server.
  for (int call = 0; call < 3; ++call) answers(limit);
  for (int call = 0; call < 1000; ++call) EXPECT_FALSE(limit.try_acquire("k", 1, error));
  server.signal(SIGCONT);
  EXPECT_TRUE(eventually([&] { return answers(limit); }));
  EXPECT_EQ(limit.try_acquire("k").remaining(), 8);
}

TEST(redis_faults, pending_calls_have_a_bound_that_opens_no_gate) {
  const redis_server server;
  redis::store store{server.url(),
                     {.when_failing = redis::on_error::allow, .timeout = 20s, .max_pending = 2}};
  redis::limiter limit{store, "a", token_bucket{1, 1s}};
  server.signal(SIGSTOP);
  auto first = limit.async_peek(1, 1, boost::asio::use_future);
  auto second = limit.async_peek(2, 1, boost::asio::use_future);
  std::error_code error;
  EXPECT_FALSE(limit.peek(3, 1, error));
  EXPECT_EQ(error, errc::store_overloaded);
  server.signal(SIGCONT);
  EXPECT_TRUE(first.get() && second.get());
}

TEST(redis_faults, a_flood_on_a_healthy_store_is_overload_and_opens_no_gate) {
  constexpr int keys = 30'000;
  const redis_server server;
  std::atomic<int> outages = 0;
  redis::store store{
      server.url(),
      {.when_failing = redis::on_error::allow, .on_status = [&](auto, auto) { ++outages; }}};
  redis::limiter limit{store, "a", token_bucket{1, 1h}};
  boost::asio::io_context io;
  std::vector<int> admitted(keys);
  for (int call = 0; call < 3 * keys; ++call) {
    const auto count = [&own = admitted[static_cast<std::size_t>(call % keys)]](
                           boost::system::error_code error, const decision& answer) {
      EXPECT_TRUE(!error || error == errc::store_overloaded) << error.message();
      own += answer ? 1 : 0;
    };
    limit.async_try_acquire(call % keys, 1, boost::asio::bind_executor(io, count));
  }
  io.run();
  EXPECT_LE(std::ranges::max(admitted), 1);
  EXPECT_TRUE(eventually([&] { return answers(limit); }));
  EXPECT_EQ(outages, 0);
}

TEST(redis_faults, a_process_that_is_held_up_does_not_blame_the_store) {
  const redis_server server;
  boost::asio::io_context io;
  int outages = 0;
  redis::store store{server.url(),
                     {.when_failing = redis::on_error::allow,
                      .executor = io.get_executor(),
                      .on_status = [&](auto, auto) { ++outages; }}};
  redis::limiter limit{store, "a", token_bucket{1, 1h}};
  int admitted = 0;
  // Stalls after each step in turn: connecting, greeting, writing and reading.
  for (int steps = 1; steps <= 12; ++steps) {
    bool ended = false;
    limit.async_try_acquire(steps / 4, 1, boost::asio::bind_executor(io, [&](auto, auto answer) {
                              admitted += answer ? 1 : 0;
                              ended = true;
                            }));
    for (int step = 0; step < steps && !ended; ++step) io.run_one();
    std::this_thread::sleep_for(150ms);
    while (!ended) io.run_one();
  }
  store.close();
  io.run();
  EXPECT_LE(admitted, 4);
  EXPECT_EQ(outages, 0);
}

TEST(redis_faults, expendable_calls_are_shed_first) {
  const redis_server server;
  redis::store store{server.url(), {.timeout = 20s, .max_pending = 100}};
  redis::limiter real{store, "real", token_bucket{1, 1s}};
  redis::limiter dry{store, "dry", token_bucket{1, 1s}, {.is_expendable = true}};
  server.signal(SIGSTOP);
  boost::asio::io_context io;
  for (int key = 0; key < 290; ++key) {
    const auto check = [key](boost::system::error_code error, const decision& /*answer*/) {
      EXPECT_EQ(error == errc::store_overloaded, key >= 10 && key < 200) << key;
    };
    (key < 200 ? dry : real).async_try_acquire(key, 1, boost::asio::bind_executor(io, check));
  }
  server.signal(SIGCONT);
  EXPECT_EQ(io.run(), 290);
  EXPECT_EQ(store.failures(), 0);
}

TEST(redis_faults, in_an_outage_each_process_goes_on_with_its_share) {
  redis_server server;
  const redis::store_options options{.when_failing = redis::on_error::local, .timeout = 5s};
  redis::store store{server.url(), options};
  const redis::store second{server.url(), options};
  const redis::store third{server.url(), options};
  EXPECT_TRUE(eventually([&] { return store.processes() == 3; }));
  for (const char* text : {"90/day burst 90", "90/day sliding-log"}) {
    redis::limiter limit{store, "a", parse_policy(text)};
    EXPECT_TRUE(eventually([&] {
      const std::uint64_t failures = store.failures();
      return answers(limit) && store.failures() == failures;
    }));
    EXPECT_EQ(admitted_of(59, limit, "seen"), 59);
    EXPECT_EQ(admitted_of(91, limit, "drained"), 90);
    server.stop();
    EXPECT_EQ(admitted_of(100, limit, "seen"), 11);
    EXPECT_EQ(admitted_of(100, limit, "drained"), 0);
    EXPECT_FALSE(limit.try_acquire("new", 31).never());
    limit.try_reserve("new", 20).settle(10);
    EXPECT_EQ(admitted_of(100, limit, "new"), 20);
    server.start();
  }
}

TEST(redis_faults, a_store_that_comes_and_goes_hands_out_its_share_once) {
  const redis_server server;
  redis::store store{server.url(), {.when_failing = redis::on_error::local, .timeout = 5s}};
  redis::limiter limit{store, "a", sliding_log{100, 24h}};
  EXPECT_FALSE(store.wait_until_tried());
  int admitted = 0;
  for (int outage = 0; outage < 5; ++outage) {
    server.run({"CONFIG", "SET", "maxmemory", "0"});
    admitted += admitted_of(1, limit, "k");
    server.run({"CONFIG", "SET", "maxmemory", "1"});
    admitted += admitted_of(200, limit, "k");
  }
  EXPECT_EQ(admitted, 5 + 100);
}

TEST(redis_faults, a_debt_settled_in_an_outage_holds_this_process_back) {
  redis_server server;
  redis::store store{server.url(), {.when_failing = redis::on_error::local, .timeout = 5s}};
  redis::limiter limit{store, "a", token_bucket{1, 1h, 10}};
  EXPECT_FALSE(store.wait_until_tried());
  receipt estimate = limit.try_reserve("k", 1);
  server.stop();
  estimate.settle(7);
  EXPECT_EQ(admitted_of(10, limit, "k"), 3);
}

TEST(redis_faults, before_the_first_answer_only_allow_admits) {
  redis_server server;
  server.stop();
  for (const auto mode : {redis::on_error::deny, redis::on_error::local, redis::on_error::allow}) {
    redis::store store{server.url(), {.when_failing = mode}};
    redis::limiter limit{store, "a", token_bucket{1, 1s}};
    EXPECT_EQ(store.wait_until_tried(), errc::store_unreachable);
    std::error_code error;
    EXPECT_EQ(static_cast<bool>(limit.try_acquire("k", 1, error)), mode == redis::on_error::allow);
    EXPECT_EQ(!error, mode == redis::on_error::allow);
  }
}

TEST(redis_faults, in_a_cluster_limits_decided_together_need_one_key_or_one_group) {
  const redis_server server{true};
  server.run({"CLUSTER", "ADDSLOTSRANGE", "0", "16383"});
  ASSERT_TRUE(
      eventually([&] { return server.run({"CLUSTER", "INFO"}).starts_with("cluster_state:ok"); }));
  redis::store store{server.url(), {.when_failing = redis::on_error::allow, .timeout = 5s}};
  const auto error_of = [&](const std::string& group, std::string_view second_key) {
    redis::limiter first{store, "a", token_bucket{1, 1s}, {.group = group}};
    redis::limiter second{store, "b", sliding_log{1, 1s}, {.group = group}};
    std::array claims{first.claim("k"), second.claim(second_key)};
    std::array<decision, 2> answers;
    return ask_all(claims, answers, intent::acquire);
  };
  EXPECT_EQ(error_of("", "other"), errc::store_slots_differ);
  EXPECT_FALSE(error_of("", "k"));
  EXPECT_FALSE(error_of("both", "other"));
  EXPECT_EQ(store.failures(), 1);
}

TEST(redis_faults, a_full_server_is_an_error_and_not_an_admission) {
  const redis_server server;
  redis::store store{server.url(), {.timeout = 5s}};
  redis::limiter limit{store, "a", token_bucket{1, 1s}};
  server.run({"CONFIG", "SET", "maxmemory", "1"});
  std::error_code error;
  EXPECT_FALSE(limit.try_acquire("k", 1, error));
  EXPECT_EQ(error, errc::store_failed);
}

}  // namespace
}  // namespace dripgate::testing
