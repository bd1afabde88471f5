// What Asio asks of an asynchronous operation, as a suite to run on each of ours. A `Subject` has:
//   start(token)    begins the operation, which completes with an error code and perhaps more
//   stall()         keeps later operations from completing by themselves
#pragma once

#include <future>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/io_context_strand.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/version.hpp>
#if BOOST_VERSION >= 108600
#include <boost/asio/cancel_after.hpp>
#endif

namespace dripgate::testing {

namespace asio = boost::asio;
using boost::system::error_code;

struct allocations {
  std::thread::id owner = std::this_thread::get_id();
  int live = 0;
};

template <class Value>
struct counting_allocator {
  using value_type = Value;

  explicit counting_allocator(allocations& into) : counts{&into} {}
  template <class Other>
  counting_allocator(const counting_allocator<Other>& other) : counts{other.counts} {}

  Value* allocate(std::size_t size) {
    EXPECT_EQ(std::this_thread::get_id(), counts->owner);
    ++counts->live;
    return std::allocator<Value>{}.allocate(size);
  }
  void deallocate(Value* memory, std::size_t size) {
    EXPECT_EQ(std::this_thread::get_id(), counts->owner);
    --counts->live;
    std::allocator<Value>{}.deallocate(memory, size);
  }
  bool operator==(const counting_allocator&) const = default;

  allocations* counts;
};

template <class Subject>
class asio_requirements : public ::testing::Test {
 protected:
  /// A handler that can only be moved, and notes its error code.
  auto noting() {
    return [this, once = std::make_unique<int>()](error_code error, auto&&... /*results*/) {
      errors.push_back(error);
    };
  }

  Subject subject;
  asio::io_context io;
  std::vector<error_code> errors;
  const std::vector<error_code> succeeded{error_code{}};
  const std::vector<error_code> aborted{asio::error::operation_aborted};
};

TYPED_TEST_SUITE_P(asio_requirements);

TYPED_TEST_P(asio_requirements, a_plain_lambda_is_a_token_and_never_runs_inline) {
  const auto ran_on = std::make_shared<std::promise<std::thread::id>>();
  std::future thread = ran_on->get_future();
  this->subject.start([ran_on](auto&&...) { ran_on->set_value(std::this_thread::get_id()); });
  EXPECT_NE(thread.get(), std::this_thread::get_id());
}

TYPED_TEST_P(asio_requirements, the_handler_runs_on_either_kind_of_strand) {
  const auto run_on = [this](const auto& strand) {
    this->subject.start(asio::bind_executor(strand, [this, strand](error_code error, auto&&...) {
      EXPECT_TRUE(strand.running_in_this_thread());
      this->errors.push_back(error);
    }));
  };
  run_on(asio::make_strand(this->io));
  run_on(asio::io_context::strand{this->io});
  EXPECT_TRUE(this->errors.empty());
  this->io.run();
  EXPECT_EQ(this->errors, std::vector<error_code>(2));
}

TYPED_TEST_P(asio_requirements, the_handlers_allocator_is_used_and_repaid_before_it_runs) {
  allocations counts;
  const counting_allocator<void> allocator{counts};
  int live_in_handler = -1;
  this->subject.start(asio::use_future).wait();  // so that the next has to wait
  const auto handler = [&](auto&&...) { live_in_handler = counts.live; };
  this->subject.start(asio::bind_allocator(allocator, asio::bind_executor(this->io, handler)));
  EXPECT_GT(counts.live, 0);
  this->io.run();
  EXPECT_EQ(live_in_handler, 0);
}

TYPED_TEST_P(asio_requirements, a_handler_may_have_its_type_erased) {
  using erased = asio::any_completion_handler<typename TypeParam::signature>;
  this->subject.start(erased{asio::bind_executor(this->io, this->noting())});
  this->io.run();
  EXPECT_EQ(this->errors, this->succeeded);
}

TYPED_TEST_P(asio_requirements, a_deferred_one_can_begin_twice) {
  const auto later = this->subject.start(asio::deferred);
  later(asio::bind_executor(this->io, this->noting()));
  later(asio::bind_executor(this->io, this->noting()));
  this->io.run();
  EXPECT_EQ(this->errors, std::vector<error_code>(2));
}

TYPED_TEST_P(asio_requirements, it_can_be_cancelled_and_a_later_signal_does_nothing) {
  asio::cancellation_signal signal;
  this->subject.stall();
  this->subject.start(
      asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(this->io, this->noting())));
  signal.emit(asio::cancellation_type::terminal);
  EXPECT_TRUE(this->errors.empty());
  this->io.run();
  signal.emit(asio::cancellation_type::all);
  this->io.restart();
  this->io.run();
  EXPECT_EQ(this->errors, this->aborted);
}

TYPED_TEST_P(asio_requirements, its_signal_may_be_destroyed_first) {
  auto signal = std::make_unique<asio::cancellation_signal>();
  this->subject.start(
      asio::bind_cancellation_slot(signal->slot(), asio::bind_executor(this->io, this->noting())));
  signal.reset();
  this->io.run();
  EXPECT_EQ(this->errors, this->succeeded);
}

// The group's own handlers have no executor, so the signal and the completion meet on two threads.
TYPED_TEST_P(asio_requirements, it_can_race_a_timer_in_a_parallel_group) {
  constexpr int rounds = 300;
  auto work = asio::make_work_guard(this->io);
  for (int round = 0; round < rounds; ++round) {
    asio::steady_timer timer{this->io, std::chrono::microseconds{round}};
    asio::experimental::make_parallel_group(this->subject.start(asio::deferred),
                                            timer.async_wait(asio::deferred))
        .async_wait(
            asio::experimental::wait_for_one{},
            asio::bind_executor(this->io, [this](auto&&...) { this->errors.emplace_back(); }));
    while (std::cmp_equal(this->errors.size(), round)) this->io.run_one();
  }
  work.reset();
  this->io.run();  // until the other thread has let go of the last group
  EXPECT_EQ(this->errors.size(), rounds);
}

TYPED_TEST_P(asio_requirements, one_that_begins_while_its_context_ends_is_dropped) {
  const auto held = std::make_shared<int>();
  this->subject.stall();
  {
    asio::io_context brief;
    const auto begin = [&](void* /*nothing*/) {
      this->subject.start(asio::bind_executor(brief, [held](auto&&...) { ADD_FAILURE(); }));
    };
    asio::post(brief, [last_words = std::shared_ptr<void>{nullptr, begin}] {});
  }
  EXPECT_EQ(held.use_count(), 1);
}

TYPED_TEST_P(asio_requirements, a_context_that_ends_destroys_the_handler_uncalled) {
  const auto held = std::make_shared<int>();
  this->subject.stall();
  {
    asio::io_context brief;
    this->subject.start(asio::bind_executor(brief, [held](auto&&...) { ADD_FAILURE(); }));
    EXPECT_EQ(held.use_count(), 2);
  }
  EXPECT_EQ(held.use_count(), 1);
}

TYPED_TEST_P(asio_requirements, cancel_after_ends_only_what_is_late) {
#if BOOST_VERSION >= 108600
  using namespace std::chrono_literals;
  const auto caller = [this]() -> asio::awaitable<void> {
    for (const std::chrono::milliseconds timeout : {60'000ms, 20ms}) {
      const auto token = asio::cancel_after(timeout, asio::as_tuple(asio::use_awaitable));
      this->errors.push_back(std::get<0>(co_await this->subject.start(token)));
      this->subject.stall();
    }
  };
  std::future ended = asio::co_spawn(this->io, caller, asio::use_future);
  this->io.run();
  ended.get();
  EXPECT_EQ(this->errors, (std::vector{this->succeeded[0], this->aborted[0]}));
  auto plain = this->subject.start(asio::cancel_after(200ms, asio::as_tuple(asio::use_future)));
  EXPECT_EQ(std::get<0>(plain.get()), this->aborted[0]);
#else
  GTEST_SKIP() << "cancel_after came with Boost 1.86";
#endif
}

REGISTER_TYPED_TEST_SUITE_P(asio_requirements, a_plain_lambda_is_a_token_and_never_runs_inline,
                            the_handler_runs_on_either_kind_of_strand,
                            the_handlers_allocator_is_used_and_repaid_before_it_runs,
                            a_handler_may_have_its_type_erased, a_deferred_one_can_begin_twice,
                            it_can_be_cancelled_and_a_later_signal_does_nothing,
                            its_signal_may_be_destroyed_first,
                            it_can_race_a_timer_in_a_parallel_group,
                            one_that_begins_while_its_context_ends_is_dropped,
                            a_context_that_ends_destroys_the_handler_uncalled,
                            cancel_after_ends_only_what_is_late);

}  // namespace dripgate::testing
