#include "redis/server.hpp"
#include "support/asio_requirements.hpp"
#include "support/rejected.hpp"

namespace dripgate::testing {
namespace {

struct asking {
  using signature = void(error_code, receipt);

  asking() = default;
  asking(const asking&) = delete;
  asking& operator=(const asking&) = delete;
  ~asking() { server.signal(SIGCONT); }

  auto start(auto&& token) {
    return limit.async_try_reserve("key", 1, std::forward<decltype(token)>(token));
  }
  void stall() const { server.signal(SIGSTOP); }

  redis_server server;
  redis::store store{server.url(), {.timeout = 20s}};
  redis::limiter limit{store, "name", sliding_log{1000, 1h}};
};

struct resetting : asking {
  using signature = void(error_code);

  auto start(auto&& token) { return limit.async_reset(7, std::forward<decltype(token)>(token)); }
};

using calls = ::testing::Types<asking, resetting>;
INSTANTIATE_TYPED_TEST_SUITE_P(redis, asio_requirements, calls, );

TEST(redis_async, only_a_call_that_charges_nothing_obeys_a_total_cancellation) {
  asking subject;
  asio::cancellation_signal signal;
  asio::io_context io;
  std::vector<error_code> errors;
  const auto note = [&](error_code error, const decision&) { errors.push_back(error); };
  const auto token = [&] {
    return asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(io, note));
  };
  subject.stall();
  subject.limit.async_peek("key", 1, token());
  signal.emit(asio::cancellation_type::total);
  io.run();
  subject.limit.async_try_acquire("key", 1, token());
  signal.emit(asio::cancellation_type::total);
  subject.server.signal(SIGCONT);
  io.restart();
  io.run();
  EXPECT_EQ(errors, (std::vector<error_code>{asio::error::operation_aborted, {}}));
}

TEST(redis_async, wrong_arguments_throw_in_the_call_even_if_it_is_lazy) {
  asking subject;
  const char* const unset = nullptr;
  EXPECT_REJECTED("0 or more", subject.limit.async_try_acquire("key", -1, asio::deferred));
  EXPECT_REJECTED("null pointer", subject.limit.async_reset(unset, asio::deferred));
  EXPECT_REJECTED("claim()", async_try_acquire_all({claim{}}, asio::deferred));
  EXPECT_REJECTED("null pointer", redis::store{unset});
  EXPECT_REJECTED("null pointer", redis::limiter{subject.store, unset, token_bucket{1, 1s}});
}

}  // namespace
}  // namespace dripgate::testing
