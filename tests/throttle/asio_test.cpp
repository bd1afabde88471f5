#include <dripgate/throttle.hpp>

#include "support/asio_requirements.hpp"

namespace dripgate::testing {
namespace {

using namespace std::chrono_literals;

struct acquiring {
  using signature = void(error_code);

  auto start(auto&& token) { return pace.async_acquire(1, std::forward<decltype(token)>(token)); }
  void stall() { pace.pause_for(1h); }

  throttle pace{token_bucket{5000, 1s}};
};

struct reserving : acquiring {
  using signature = void(error_code, receipt);

  auto start(auto&& token) { return pace.async_reserve(1, std::forward<decltype(token)>(token)); }
};

using waits = ::testing::Types<acquiring, reserving>;
INSTANTIATE_TYPED_TEST_SUITE_P(throttle, asio_requirements, waits, );

TEST(throttle, completes_a_future_on_its_own_executor) {
  asio::io_context own;
  throttle pace{token_bucket{1, 1s}, {.executor = own.get_executor()}};
  std::future ran_there = pace.async_acquire(
      asio::use_future([&](error_code) { return own.get_executor().running_in_this_thread(); }));
  own.run();
  EXPECT_TRUE(ran_there.get());
}

TEST(throttle, may_belong_to_a_handler_that_its_context_destroys) {
  std::weak_ptr<throttle> watched;
  {
    asio::io_context io;
    const auto pace = std::make_shared<throttle>(token_bucket{1, 1h});
    watched = pace;
    pace->async_acquire(asio::bind_executor(io, [](error_code) {}));
    pace->async_acquire(asio::bind_executor(asio::make_strand(io), [pace](error_code) {}));
  }
  EXPECT_TRUE(watched.expired());
}

TEST(throttle, its_executor_has_work_while_anyone_waits) {
  asio::io_context own;
  manual_clock clock;
  throttle pace{token_bucket{1, 1s}, {.executor = own.get_executor()}, clock};
  pace.acquire();
  std::future job = pace.submit([] {});
  own.poll();
  EXPECT_FALSE(own.stopped());
  clock.advance(1s);
  job.get();
  own.poll();
  EXPECT_TRUE(own.stopped());
}

}  // namespace
}  // namespace dripgate::testing
