#include <dripgate/throttle.hpp>

#include "support/asio_requirements.hpp"

namespace dripgate::testing {
namespace {

using namespace std::chrono_literals;

struct acquiring {
  using signature = void(error_code);

  auto start(auto&& token) { return pace.async_acquire(1, std::forward<decltype(token)>(token)); }
  void stall() { pace.pause_for(1h); }

  throttle pace{token_bucket{200, 1s}};
};

struct reserving : acquiring {
  using signature = void(error_code, receipt);

  auto start(auto&& token) { return pace.async_reserve(1, std::forward<decltype(token)>(token)); }
};

using waits = ::testing::Types<acquiring, reserving>;
INSTANTIATE_TYPED_TEST_SUITE_P(throttle, asio_requirements, waits, );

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
