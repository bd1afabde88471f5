// What callers write for a key, a cost and a deadline.
#include <cmath>
#include <string>

#include "support/rejected.hpp"
#include "throttle/fixture.hpp"

namespace dripgate::testing {
namespace {

class demanding : public waiting {
 protected:
  keyed_limiter<sliding_log> users{{10, 1min}, clock};
  limiter<sliding_log> all{{2, 1min}, clock};
};

TEST_F(demanding, a_throttles_own_limits_hold_for_claims_that_leave_them_out) {
  throttle pace{users, all};
  int passed = 0;
  for (int call = 0; call < 50; ++call) passed += pace.try_acquire_for(users.claim(7), 0s) ? 1 : 0;
  EXPECT_EQ(passed, 2);
  EXPECT_EQ(users.peek(7).remaining(), 8);

  throttle with_policy{sliding_log{1, 1min}, clock};
  EXPECT_TRUE(with_policy.try_acquire(std::span<const claim>{}));
  EXPECT_FALSE(with_policy.try_acquire(users.claim(8)));
  EXPECT_EQ(users.peek(8).remaining(), 10);
}

TEST_F(demanding, claims_that_do_not_tell_the_key_or_cost_of_an_own_limit_are_rejected) {
  throttle pace{users, all};
  EXPECT_REJECTED("index 0", pace.acquire(all.claim()));
  EXPECT_REJECTED("index 1", pace.acquire(users.claim(7, 3)));
  EXPECT_REJECTED("a limiter's claim()", pace.acquire({users.claim(7), claim{}}));
  pace.acquire({all.claim(), users.claim(7, 3)});
  EXPECT_EQ(all.peek().remaining(), 1);
}

TEST_F(demanding, a_keyed_limiter_needs_a_key_and_a_key_needs_a_keyed_limiter) {
  throttle keyed{users};
  throttle plain{all};
  EXPECT_REJECTED("dripgate::key{42}", keyed.acquire(42));
  EXPECT_REJECTED("dripgate::key{42}", keyed.acquire());
  EXPECT_REJECTED("dripgate::key{42}", keyed.wrap([] {}));
  EXPECT_REJECTED("dripgate::key{42}", throttle{users, all}.acquire({42, 1}));
  EXPECT_REJECTED("keyed_limiter", plain.acquire("alice"));
  EXPECT_EQ(users.live_keys(), 0);
}

TEST_F(demanding, a_number_is_the_same_key_as_on_the_limiter) {
  throttle pace{users};
  pace.acquire(key{42});
  pace.acquire({key{42}, 3});
  throttle{users, all}.acquire({42, {2, 1}});
  EXPECT_EQ(users.peek(42).remaining(), 4);
  EXPECT_EQ(users.peek("42").remaining(), 10);
}

TEST_F(demanding, a_demand_owns_its_key) {
  throttle pace{users};
  for (const std::size_t length : {1U, 40U, 4000U}) {
    std::string name(length, 'a');
    const demand kept{"tenant:" + name, 2};
    const demand named{name};
    name.assign(length, 'b');
    pace.acquire(kept);
    pace.acquire(named);
    EXPECT_EQ(users.peek("tenant:" + std::string(length, 'a')).remaining(), 8);
    EXPECT_EQ(users.peek(std::string(length, 'a')).remaining(), 9);
  }
}

TEST_F(demanding, several_limits_need_a_cost_each_unless_it_is_one) {
  limiter tokens{sliding_log{1000, 1min}, clock};
  throttle vendor{all, tokens};
  EXPECT_REJECTED("{1, 300}", vendor.reserve(300));
  EXPECT_REJECTED("{1, 0}", vendor.reserve(0));
  EXPECT_REJECTED("{1, 300}", vendor.acquire({300}));
  EXPECT_REJECTED("2 limits", vendor.acquire({1, 2, 3}));
  EXPECT_REJECTED("2 limits", vendor.acquire(std::initializer_list<units>{}));
  EXPECT_REJECTED("{key, {1, 5}}", throttle{users, tokens}.acquire({"alice", 5}));
  const int estimate = static_cast<int>(tokens.policy().count() / 4);
  vendor.acquire({1, estimate});
  vendor.acquire();
  EXPECT_EQ(tokens.peek().remaining(), 749);
}

TEST_F(demanding, lists_may_be_made_while_running) {
  throttle three{sliding_log{9, 1h}, sliding_log{9, 1h}, all};
  three.acquire(std::vector<std::uint64_t>{2, 3, 1});
  three.acquire(std::vector{all.claim()});
  EXPECT_EQ(all.peek().remaining(), 0);
  EXPECT_REJECTED("set_policy(policy, index)", three.set_policy(token_bucket{1, 1s}));
  three.set_policy(sliding_log{50, 1min}, 2);
  EXPECT_EQ(three.try_acquire().remaining(), 4);
}

TEST_F(demanding, negative_numbers_and_null_pointers_are_rejected) {
  throttle pace{users, all};
  const char* const unset = nullptr;
  void (*const no_work)() = nullptr;
  EXPECT_REJECTED("0 or more", pace.acquire(-1));
  EXPECT_REJECTED("0 or more", pace.acquire({"alice", {1, -1}}));
  EXPECT_REJECTED("null pointer", pace.acquire(unset));
  EXPECT_REJECTED("null pointer", pace.submit(no_work, "alice"));
  EXPECT_REJECTED("null pointer", pace.wrap(no_work, "alice"));
  EXPECT_REJECTED("empty", pace.async_acquire("alice", std::function<void(std::error_code)>{}));
}

TEST_F(demanding, a_throttle_and_its_limiters_read_one_clock) {
  limiter on_real_time{token_bucket{1, 1s}};
  EXPECT_REJECTED("one clock", throttle{on_real_time, clock});
  EXPECT_REJECTED("one clock", throttle{on_real_time}.acquire(all.claim()));
}

TEST_F(demanding, no_duration_or_deadline_wraps_around) {
  using std::chrono::steady_clock;
  throttle pace = make("1/s");
  pace.pause_for(1.5s);
  pace.pause_for(-1h);
  EXPECT_FALSE(pace.try_acquire_for(0s));
  wait(pace, "A", 1, std::chrono::hours::max());
  wait(pace, "B", 1, std::chrono::sys_seconds::max());
  wait(pace, "past", 1, steady_clock::time_point::min());
  run_until(3s);
  EXPECT_EQ(released, (times{{"A", 1500ms}, {"B", 2500ms}}));
  EXPECT_EQ(failed["past"], make_error_code(errc::timed_out));
  EXPECT_REJECTED("NaN", pace.acquire(std::chrono::duration<double>{std::nan("")}));
  pace.pause_for(std::chrono::seconds{99'999'999'999});
  EXPECT_GT(pace.try_acquire().retry_after(), max_refill);
}

}  // namespace
}  // namespace dripgate::testing
