// Threads, futures and coroutines as waiters.
#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/use_future.hpp>

#include "throttle/fixture.hpp"

namespace dripgate::testing {
namespace {

template <class Action>
std::error_code error_from(Action action) {
  try {
    action();
  } catch (const std::system_error& fault) {
    return fault.code();
  } catch (const boost::system::system_error& fault) {
    return fault.code();
  }
  return {};
}

void await_waiters(const throttle& pace, std::size_t count) {
  while (pace.waiting() != count) std::this_thread::yield();
}

asio::awaitable<int> doubled(int value) {
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
  co_return value * 2;
}

TEST_F(waiting, wrapped_work_runs_at_its_turn_and_yields_its_result) {
  throttle pace = make("1/s");
  auto plain = pace.wrap([this](std::unique_ptr<int>) { return clock.now(); });
  auto first = asio::co_spawn(io, pace.wrap(doubled)(21), asio::use_future);
  auto second = asio::co_spawn(io, plain(nullptr), asio::use_future);
  run_until(2s);
  EXPECT_EQ(first.get(), 42);
  EXPECT_EQ(second.get(), instant{1s});
}

TEST_F(waiting, a_completion_runs_on_the_callers_executor_and_never_inline) {
  throttle pace{token_bucket{1, 1s}, clock};
  int completed = 0;
  auto later = pace.async_reserve(1, asio::deferred);
  EXPECT_TRUE(pace.try_acquire(0).remaining() == 1);
  std::move(later)(asio::bind_executor(io, [&](boost::system::error_code error, receipt estimate) {
    EXPECT_FALSE(error);
    estimate.settle(0);
    ++completed;
  }));
  EXPECT_EQ(completed, 0);
  poll();
  EXPECT_EQ(completed, 1);
  EXPECT_TRUE(pace.try_acquire());
}

TEST_F(waiting, a_future_gives_the_result_or_the_exception) {
  throttle pace = make("1/s burst 3");
  EXPECT_EQ(pace.submit([] { return doubled(4); }).get(), 8);
  EXPECT_THROW(pace.submit([] { throw std::range_error{"x"}; }).get(), std::range_error);
  EXPECT_NE(pace.submit([] { return std::this_thread::get_id(); }).get(),
            std::this_thread::get_id());
  auto later = pace.submit([this] { return clock.now(); });
  auto never = pace.submit([] { ADD_FAILURE(); }, 1, 500ms);
  clock.advance(1s);
  EXPECT_EQ(later.get(), instant{1s});
  EXPECT_EQ(error_from([&] { never.get(); }), errc::timed_out);
}

TEST_F(waiting, a_backed_up_pool_causes_no_clump) {
  throttle pace{token_bucket{1, 1s}, {.max_threads = 1}, clock};
  std::latch busy{1};
  const auto slow = pace.submit([&] { busy.wait(); });
  std::vector<std::future<instant>> jobs(3);
  for (auto& job : jobs) job = pace.submit([this] { return clock.now(); });
  clock.advance(10s);
  EXPECT_EQ(pace.waiting(), 3);
  busy.count_down();
  slow.wait();
  for (int i = 0; i < 3; ++i, clock.advance(1s)) {
    EXPECT_EQ(jobs.at(static_cast<std::size_t>(i)).get(), instant{10s + i * 1s});
  }
}

TEST_F(waiting, a_blocked_thread_obeys_its_timeout_and_stop_token) {
  throttle pace = make("1/h");
  std::stop_source stopped;  // NOLINT(misc-const-correctness): only libstdc++ would allow it
  stopped.request_stop();
  EXPECT_FALSE(pace.try_acquire_for(1, stopped.get_token()));
  pace.acquire();
  const std::jthread timed{
      [&] { EXPECT_EQ(error_from([&] { pace.acquire(1s); }), errc::timed_out); }};
  const std::jthread stoppable{[&](const std::stop_token& stop) {
    EXPECT_EQ(error_from([&] { pace.acquire(stop); }), errc::cancelled);
  }};
  await_waiters(pace, 2);
  clock.advance(1s);
}

TEST_F(waiting, destroying_ends_every_kind_of_waiter_once) {
  std::optional<throttle> pace{std::in_place, token_bucket{1, 1h}, on_io(), clock};
  pace->acquire();
  const std::jthread blocked{
      [&] { EXPECT_EQ(error_from([&] { pace->acquire(); }), errc::closed); }};
  auto job = pace->submit([] { ADD_FAILURE(); });
  auto limited = pace->wrap([] { ADD_FAILURE(); });
  auto coroutine = asio::co_spawn(io, limited(), asio::use_future);
  wait(*pace, "callback");
  await_waiters(*pace, 4);
  pace.reset();
  auto afterwards = asio::co_spawn(io, limited(), asio::use_future);
  clock.advance(10h);
  poll();
  EXPECT_EQ(failed["callback"], make_error_code(errc::closed));
  for (auto* future : {&job, &coroutine, &afterwards}) {
    EXPECT_EQ(error_from([&] { future->get(); }), errc::closed);
  }
}

TEST_F(waiting, a_release_that_races_a_cancel_has_one_outcome) {
  for (int round = 0; round < 500; ++round) {
    throttle pace = make("1/s");
    pace.acquire();
    std::stop_source stop;
    auto job = pace.submit([] {}, 1, stop.get_token());
    std::jthread canceller{[&] { stop.request_stop(); }};
    if (round % 2 == 0) std::this_thread::yield();
    clock.advance(1s);
    canceller.join();
    const bool cancelled = error_from([&] { job.get(); }) == errc::cancelled;
    EXPECT_EQ(static_cast<bool>(pace.try_acquire()), cancelled);
  }
}

TEST(throttle, threads_on_the_real_clock_keep_the_promise_with_no_set_up) {
  throttle pace{token_bucket{20'000, 1s}};
  const instant start = default_clock::now();
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread{[&] {
      for (int call = 0; call < 250; ++call) {
        pace.acquire();
        pace.submit([] {}).get();
      }
    }};
  }
  threads.clear();
  EXPECT_GE(default_clock::now() - start, 1999 * 50us - 1ms);
}

TEST(throttle, jobs_may_wait_on_their_own_throttle) {
  throttle pace{token_bucket{10'000, 1s}};
  std::atomic ended = 0;
  std::vector<std::future<void>> jobs(300);
  for (auto& job : jobs) job = pace.submit([&] { pace.acquire(20s), ++ended; });
  for (auto& job : jobs) job.get();
  EXPECT_EQ(ended, 300);
}

TEST(throttle, a_callback_may_wait_on_the_thread_that_keeps_the_time) {
  throttle pace{token_bucket{100, 1s}};
  std::promise<bool> passed;
  pace.async_acquire(1, [&](auto /*error*/) { passed.set_value(pace.try_acquire_for(20s)); });
  EXPECT_TRUE(passed.get_future().get());
}

TEST(throttle, may_outlive_the_context_of_a_waiter) {
  throttle pace{token_bucket{1, 1h}};
  pace.acquire();
  for (int round = 0; round < 2; ++round) {
    asio::io_context io;
    asio::co_spawn(io, pace.wrap([] { ADD_FAILURE(); })(), [](const std::exception_ptr&) {});
    io.poll();
    EXPECT_EQ(pace.waiting(), 1);
  }
  EXPECT_EQ(pace.waiting(), 0);
}

TEST(throttle, an_executor_runs_out_of_work_when_no_one_waits) {
  asio::io_context io;
  throttle pace{token_bucket{1, 1h}, {.executor = io.get_executor()}};
  std::vector<boost::system::error_code> errors;
  for (int call = 0; call < 2; ++call) {
    pace.async_acquire(1, 5ms, [&](boost::system::error_code error) { errors.push_back(error); });
  }
  io.run();
  ASSERT_EQ(errors.size(), 2);
  EXPECT_FALSE(errors[0]);
  EXPECT_TRUE(errors[1] == errc::timed_out);
}

}  // namespace
}  // namespace dripgate::testing
