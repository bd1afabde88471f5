// The behaviours of holds, places in flight, calendars and the rarer verbs.
#include <atomic>
#include <thread>
#include <vector>

#include "behaviours.hpp"
#include "rejected.hpp"

namespace dripgate::testing {
namespace {

using namespace std::chrono_literals;
using namespace std::chrono;

TEST_P(behaviours, a_month_starts_on_the_first_and_a_week_on_monday) {
  for (const auto& [text, today, edge] : {std::tuple{"2/month", 2028y / 2 / 10, 2028y / 3 / 1},
                                          {"2/month", 2028y / 2 / 29, 2028y / 3 / 1},
                                          {"2/month", 2100y / 2 / 1, 2100y / 3 / 1},
                                          {"2/month", 2027y / 12 / 31, 2028y / 1 / 1},
                                          {"2/week calendar", 2027y / 1 / 3, 2027y / 1 / 4},
                                          {"2/week calendar", 1970y / 1 / 1, 1970y / 1 / 5},
                                          {"2/day calendar", 2027y / 1 / 3, 2027y / 1 / 4}}) {
    const subject limit = make(text);
    clock.set(sys_days{today} + 5h);
    EXPECT_EQ(limit.admitted_of(3), 2) << text;
    EXPECT_EQ(clock.now() + limit.peek(1).retry_after(), sys_days{edge}) << text;
    clock.set(sys_days{edge} - 1ns);
    EXPECT_FALSE(limit.try_acquire(1)) << text;
    clock.set(sys_days{edge});
    EXPECT_EQ(limit.admitted_of(3), 2) << text;
  }
}

TEST_P(behaviours, up_to_takes_what_fits_and_is_refused_only_for_nothing) {
  for (const char* text : five_a_second) {
    const subject limit = make(text);
    EXPECT_EQ(limit.limit->try_acquire_up_to("key", 2).taken(), 2) << text;
    EXPECT_EQ(limit.limit->try_acquire_up_to("key", 1000).taken(), 3) << text;
    const grant none = limit.limit->try_acquire_up_to("key", 1000);
    EXPECT_EQ(none.taken(), 0) << text;
    EXPECT_EQ(none.retry_after(), limit.peek(1).retry_after()) << text;
  }
  EXPECT_EQ(make("unlimited").limit->try_acquire_up_to("key", 7).taken(), 7);
  EXPECT_TRUE(make("0/s").limit->try_acquire_up_to("key", 7).never());
}

TEST_P(behaviours, a_charge_that_does_not_fit_is_a_debt) {
  const subject bucket = make("5/s burst 5");
  bucket.limit->charge("key", 15);
  EXPECT_EQ(bucket.peek(1).retry_after(), 2200ms);
  for (const char* text : {"5/s sliding-log", "5/s fixed-window", "5/day calendar"}) {
    const subject limit = make(text);
    limit.limit->charge("key", 2);
    EXPECT_EQ(limit.peek(0).remaining(), 3) << text;
    limit.limit->charge("key", 20);
    EXPECT_EQ(limit.peek(1).retry_after(), limit.limit->policy().period()) << text;
  }
}

TEST_P(behaviours, what_remains_is_lowered_and_never_raised) {
  for (const char* text : five_a_second) {
    const subject limit = make(text);
    for (const std::uint64_t reported : {9U, 2U, 4U}) limit.limit->lower_remaining("key", reported);
    EXPECT_EQ(limit.admitted_of(5), 2) << text;
  }
}

TEST_P(behaviours, a_hold_refuses_until_its_end_and_charges_nothing) {
  for (const char* text : {"5/h burst 5", "5/h sliding-log", "5/month", "unlimited"}) {
    at(0s);
    const subject limit = make(text);
    const subject other = make("5/h burst 5");
    limit.limit->hold_for("key", 1min);
    limit.limit->hold_for("key", 1s);
    at(20s);
    const decision answer = limit.try_acquire(1);
    EXPECT_TRUE(!answer && answer.held()) << text;
    EXPECT_EQ(answer.retry_after(), 40s) << text;
    EXPECT_EQ(try_acquire_all(other.claim_of(1), limit.claim_of(1)).refused_by(), 1) << text;
    EXPECT_EQ(limit.limit->try_acquire_up_to("key", 3).taken(), 0) << text;
    at(1min);
    EXPECT_EQ(limit.admitted_of(5) + other.admitted_of(5), 10) << text;
  }
}

TEST_P(behaviours, a_lifted_hold_leaves_the_use) {
  const subject limit = make("5/h sliding-log");
  EXPECT_TRUE(limit.try_acquire(2));
  limit.limit->hold_until("key", instant::max());
  EXPECT_GT(limit.peek(0).retry_after(), 24h * 365 * 100);
  limit.limit->lift_hold("key");
  EXPECT_EQ(limit.admitted_of(5), 3);
}

TEST_P(behaviours, going_over_bans_and_knocking_does_not_prolong_it) {
  for (const char* text : five_a_second) {
    at(0s);
    const subject limit = make(text);
    EXPECT_TRUE(limit.limit->try_acquire_or_ban("key", 15min, 6).never()) << text;
    EXPECT_TRUE(limit.limit->try_acquire_or_ban("key", 15min, 5)) << text;
    EXPECT_EQ(limit.limit->try_acquire_or_ban("key", 15min).retry_after(), 15min) << text;
    at(14min);
    EXPECT_EQ(limit.limit->try_acquire_or_ban("key", 15min).retry_after(), 1min) << text;
    at(15min);
    EXPECT_EQ(limit.admitted_of(6), 5) << text;
  }
}

TEST_P(behaviours, a_receipt_holds_its_places_until_it_is_dropped) {
  const subject limit = make("3 in-flight");
  receipt two = limit.try_reserve(2);
  EXPECT_EQ(two.remaining(), 1);
  EXPECT_FALSE(limit.try_reserve(2));
  EXPECT_TRUE(limit.try_reserve(4).never());
  EXPECT_TRUE(limit.try_reserve(1));
  two.settle(0);
  receipt moved = std::move(two);
  EXPECT_EQ(limit.peek(0).remaining(), 1);
  limit.set_policy("1 in-flight");
  EXPECT_FALSE(limit.try_reserve(1));
  moved = {};
  receipt one = limit.try_reserve(1);
  one.free_places();
  one.free_places();
  EXPECT_TRUE(one);
  EXPECT_EQ(limit.peek(0).remaining(), 1);
}

TEST_P(behaviours, places_and_a_rate_are_all_or_nothing) {
  const subject places = make("1 in-flight");
  const subject rate = make("2/h sliding-log");
  const auto both = [&] { return try_reserve_all(places.claim_of(1), rate.claim_of(1)); };
  receipt first = both();
  EXPECT_EQ(both().refused_by(), 0);
  first = {};
  EXPECT_TRUE(both());
  EXPECT_EQ(both().refused_by(), 1);
  EXPECT_EQ(places.peek(0).remaining(), 1);
}

TEST_P(behaviours, no_call_takes_a_place_that_it_could_not_free) {
  const subject limit = make("3 in-flight");
  EXPECT_REJECTED("try_reserve", limit.try_acquire(1));
  EXPECT_REJECTED("try_reserve", try_acquire_all(limit.claim_of(1)));
  EXPECT_REJECTED("try_reserve", limit.limit->try_acquire_up_to("key", 1));
  EXPECT_REJECTED("try_reserve", limit.limit->try_acquire_or_ban("key", 1s));
  EXPECT_REJECTED("try_reserve", limit.limit->charge("key", 1));
  EXPECT_REJECTED("a limiter for each", limit.set_policy("3/s"));
  EXPECT_REJECTED("a limiter for each", make("3/s").set_policy("3 in-flight"));
  EXPECT_EQ(limit.peek(0).remaining(), 3);
}

TEST_P(behaviours, racing_threads_never_hold_more_places_than_there_are) {
  const subject limit = make("2 in-flight");
  std::atomic inside = 0;
  std::atomic too_many = 0;
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread{[&] {
      for (int call = 0; call < 300; ++call) {
        const receipt place = limit.try_reserve();
        if (!place) continue;
        too_many += ++inside > 2 ? 1 : 0;
        std::this_thread::yield();
        --inside;
      }
    }};
  }
  threads.clear();
  EXPECT_EQ(too_many, 0);
  EXPECT_EQ(limit.peek(0).remaining(), 2);
}

TEST_P(behaviours, calls_are_counted_once_someone_asks) {
  const subject limit = make("3/h sliding-log");
  const subject other = make("9/h sliding-log");
  EXPECT_TRUE(limit.try_acquire(1));
  limit.limit->start_counting();
  other.limit->start_counting();
  EXPECT_TRUE(limit.peek(1));
  EXPECT_TRUE(limit.try_acquire(1));
  for (int call = 0; call < 3; ++call)
    std::ignore = try_reserve_all(limit.claim_of(1), other.claim_of(1));
  EXPECT_FALSE(limit.try_acquire(1));
  EXPECT_EQ(limit.limit->counts().admitted, 2);
  EXPECT_EQ(limit.limit->counts().refused, 3);
  EXPECT_EQ(other.limit->counts().admitted, 1);
  EXPECT_EQ(other.limit->counts().refused, 0);
}

}  // namespace
}  // namespace dripgate::testing
