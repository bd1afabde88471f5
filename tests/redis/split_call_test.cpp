// A set of limits that is decided key by key, with a fault or a rival at each step. Local limiters
// play the store.
#include "redis/limits/split_call.hpp"

#include <gtest/gtest.h>

#include <dripgate/dripgate.hpp>

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;

class splitting : public ::testing::Test {
 protected:
  /// Calls `before(step)` ahead of each part, which may return an error in place of its answer.
  outcome decide(verb action, const std::function<std::error_code(int)>& before) {
    whole = make_call(action);
    for (const std::string key : {"a", "b", "a"}) {
      whole->claims.push_back(store.claim(key));
      whole->targets.push_back({nullptr, store.policy(), key, true});
    }
    whole->answer_without_state();
    std::vector<outcome> results;
    const auto send = [&](const std::vector<call_ptr>& parts) {
      for (const call_ptr& part : parts) answer(*part, before(steps++));
    };
    split_call::run(whole, send, [&](const outcome& result) { results.push_back(result); });
    EXPECT_EQ(results.size(), 1);
    return results.at(0);
  }

  static void answer(call& part, std::error_code error) {
    if (!error && part.action == verb::settle) {
      part.claims[0].limit->settle(part.claims[0], part.actual);
    } else if (!error) {
      error = ask_all(span_of(part.claims), span_of(part.answers),
                      part.action == verb::peek ? intent::peek : intent::acquire);
    }
    std::exchange(part.on_part_ended, {})({.error = error});
  }

  bool admitted() const { return !!joint_decision{span_of(whole->answers)}; }
  std::pair<int, int> left() const {
    return {store.peek("a").remaining(), store.peek("b").remaining()};
  }

  keyed_limiter<sliding_log> store{{5, 1h}};
  call_ptr whole;
  int steps = 0;
};

std::error_code no_fault(int /*step*/) { return {}; }

TEST_F(splitting, it_charges_every_claim_or_none) {
  EXPECT_FALSE(decide(verb::peek, no_fault).error);
  EXPECT_EQ(left(), std::pair(5, 5));
  for (const bool fits : {true, true, false}) {
    EXPECT_FALSE(decide(verb::acquire, no_fault).error);
    EXPECT_EQ(admitted(), fits);
  }
  EXPECT_EQ(left(), std::pair(1, 3));
}

TEST_F(splitting, a_fault_at_any_step_leaves_nothing_charged) {
  for (int failing = 0; failing < 4; ++failing) {
    steps = 0;
    const auto fail_once = [&](int step) {
      return step == failing ? make_error_code(errc::store_timed_out) : std::error_code{};
    };
    EXPECT_EQ(decide(verb::acquire, fail_once).error, errc::store_timed_out);
    EXPECT_EQ(left(), std::pair(5, 5)) << failing;
  }
}

TEST_F(splitting, a_rival_at_any_step_leaves_nothing_charged) {
  for (int racing = 0; racing < 4; ++racing) {
    steps = 0;
    store.reset("b");
    const auto race = [&](int step) {
      EXPECT_TRUE(step != racing || store.try_acquire("b", 5));
      return std::error_code{};
    };
    EXPECT_FALSE(decide(verb::acquire, race).error);
    EXPECT_FALSE(admitted());
    EXPECT_EQ(left(), std::pair(5, 0)) << racing;
  }
}

TEST_F(splitting, what_is_charged_after_the_deadline_is_refunded) {
  const auto expire = [&](int step) {
    whole->done = step >= 3;
    return std::error_code{};
  };
  decide(verb::acquire, expire);
  EXPECT_EQ(left(), std::pair(5, 5));
}

}  // namespace
}  // namespace dripgate::redis::detail
