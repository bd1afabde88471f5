// As a pre-fork server does: the parent has used a throttle and a store, and then forks.
#include <gtest/gtest.h>
#include <boost/asio/use_future.hpp>

#include <dripgate/throttle.hpp>

#include "redis/server.hpp"

namespace dripgate::testing {
namespace {

#if defined(__SANITIZE_THREAD__)
#define DRIPGATE_UNDER_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define DRIPGATE_UNDER_TSAN
#endif
#endif

class forking : public ::testing::Test {
 protected:
  void SetUp() override {
#ifdef DRIPGATE_UNDER_TSAN
    GTEST_SKIP() << "ThreadSanitizer lets no child of a fork start threads";
#endif
    for (int call = 0; call < 2; ++call) pace->acquire();
    EXPECT_TRUE(limit.async_try_acquire("k", 1, boost::asio::use_future).get());
  }

  static bool holds_in_a_child(const std::function<bool()>& condition) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      _exit(condition() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
  }

  redis_server server;
  std::optional<throttle> pace{std::in_place, token_bucket{200, 1s}};
  std::optional<redis::store> store{std::in_place, server.url(),
                                    redis::store_options{.timeout = 20s}};
  redis::limiter limit{*store, "a", sliding_log{5, 1h}};
};

TEST_F(forking, new_ones_work_in_the_child) {
  EXPECT_TRUE(holds_in_a_child([this] {
    redis::store own{server.url(), {.timeout = 20s}};
    redis::limiter same{own, "a", sliding_log{5, 1h}};
    throttle own_pace{token_bucket{200, 1s}};
    for (int call = 0; call < 2; ++call) own_pace.submit([] {}).get();
    return same.async_try_acquire("k", 1, boost::asio::use_future).get().remaining() == 3;
  }));
  EXPECT_EQ(limit.try_acquire("k").remaining(), 2);
}

TEST_F(forking, inherited_ones_fail_at_once_and_leave_the_parents_alone) {
  pace->pause_for(200ms);
  std::future waiting = pace->async_acquire(boost::asio::use_future);
  EXPECT_TRUE(holds_in_a_child([this] {
    std::error_code from_store;
    std::error_code from_throttle;
    std::ignore = limit.try_acquire("k", from_store);
    try {
      pace->acquire();
    } catch (const std::system_error& fault) {
      from_throttle = fault.code();
    }
    pace.reset();
    store.reset();
    return from_store == errc::inherited && from_throttle == errc::inherited;
  }));
  waiting.get();
  EXPECT_EQ(limit.try_acquire("k").remaining(), 3);
}

}  // namespace
}  // namespace dripgate::testing
