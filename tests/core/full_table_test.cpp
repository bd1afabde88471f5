// A keyed limiter at its bounds: on keys, holds, places and policies.
#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "support/behaviours.hpp"

namespace dripgate::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::array quotas{"6/s burst 6",        "6/s sliding-log", "6/s fixed-window",
                            "6/s sliding-window", "6/day calendar",  "9/3s burst 4"};

/// Each key's own admissions, replayed on a state that never forgets.
TEST(full_table, no_key_gets_more_than_from_a_table_without_a_bound) {
  for (std::uint64_t seed = 0; seed < 28; ++seed) {
    std::mt19937_64 random{seed};
    manual_clock clock;
    const bool is_brought = seed % 7 == 6;
    keyed_limiter limit{
        parse_policy(quotas.at(seed % 7 % 6)), {.max_keys = 1 + (random() % 80)}, clock};
    std::map<std::uint64_t, limiter<>> unbounded;
    std::vector<std::pair<receipt, receipt>> open;
    for (int call = 0; call < 4000; ++call, clock.advance(1us * (random() % 4000))) {
      const std::uint64_t key = random() % (random() % 2 == 0 ? 10 : 400);
      const any_policy policy = is_brought ? parse_policy(quotas.at(key % 6)) : limit.policy();
      const std::uint64_t cost = 1 + (random() % 3);
      receipt answer =
          is_brought ? limit.try_reserve(key, policy, cost) : limit.try_reserve(key, cost);
      if (!answer) continue;
      receipt naive = unbounded.try_emplace(key, policy, clock).first->second.try_reserve(cost);
      ASSERT_TRUE(naive) << "seed " << seed << ", call " << call;
      ASSERT_LE(answer.remaining(), naive.remaining()) << "seed " << seed << ", call " << call;
      open.emplace_back(std::move(answer), std::move(naive));
      if (auto& [own, other] = open[random() % open.size()]; own.can_settle()) {
        const std::uint64_t actual = random() % 4;
        own.settle(actual);
        other.settle(actual);
      }
    }
    EXPECT_GT(limit.overflowed(), 0) << seed;
  }
}

TEST(full_table, the_floor_rises_by_about_one_call_for_each_tableful) {
  for (const std::string kind :
       {"burst 1000", "sliding-log", "fixed-window", "sliding-window", "calendar"}) {
    manual_clock clock;
    keyed_limiter limit{parse_policy("1000/day " + kind), {.max_keys = 2000}, clock};
    EXPECT_TRUE(limit.try_acquire("heavy", 500));
    for (int key = 0; key < 20 * 2000; ++key, clock.advance(1us))
      ASSERT_TRUE(limit.try_acquire(key));
    EXPECT_GE(limit.peek("new").remaining(), 960) << kind;
    EXPECT_EQ(limit.peek("heavy").remaining(), 500) << kind;
    EXPECT_LE(limit.live_keys(), 2000);
  }
}

/// The flood of 2.1 tablefuls, and then 4.3 a day.
TEST(full_table, it_recovers_while_newcomers_keep_coming) {
  for (const std::string kind : {"burst 1000", "sliding-log", "fixed-window", "sliding-window"}) {
    manual_clock clock;
    keyed_limiter limit{parse_policy("1000/day " + kind), {.max_keys = 1000}, clock};
    int key = 0;
    while (key < 2100) ASSERT_TRUE(limit.try_acquire(key++));
    for (; clock.now() < instant{6 * 24h}; clock.advance(20s))
      ASSERT_TRUE(limit.try_acquire(key++));
    EXPECT_GE(limit.peek("new").remaining(), 985) << kind;
  }
}

TEST(full_table, under_a_small_limit_a_flood_refuses_newcomers_until_the_floor_rests) {
  manual_clock clock;
  keyed_limiter limit{sliding_log{5, 1h}, {.max_keys = 1000}, clock};
  EXPECT_TRUE(limit.try_acquire("spent", 5));
  for (int key = 0; key < 20'000; ++key) std::ignore = limit.try_acquire(key);
  EXPECT_FALSE(limit.try_acquire("spent"));
  EXPECT_FALSE(limit.try_acquire("new"));
  clock.advance(1h);
  EXPECT_TRUE(limit.try_acquire("new", 5));
}

TEST(full_table, a_folded_key_keeps_its_use_under_another_policy) {
  for (const char* next : {"5/min burst 5", "5/min sliding-log", "5/month"}) {
    for (const bool is_brought : {true, false}) {
      manual_clock clock;
      keyed_limiter<> limit{fixed_window{5, 1h}, {.max_keys = 1}, clock};
      EXPECT_TRUE(limit.try_acquire("folded", 3) && limit.try_acquire("other"));
      if (!is_brought) limit.set_policy(parse_policy(next));
      EXPECT_EQ(limit.peek("folded", parse_policy(next)).remaining(), 2) << next;
    }
  }
}

TEST(full_table, places_are_never_folded_and_a_freed_one_makes_room_at_once) {
  manual_clock clock;
  keyed_limiter limit{in_flight{1}, {.max_keys = 100}, clock};
  std::vector<receipt> held(100);
  for (int key = 0; receipt & each : held) each = limit.try_reserve(key++);
  for (int key = 0; key < 300; ++key) EXPECT_EQ(limit.try_reserve(key).no_room(), key >= 100);
  held.pop_back();
  for (int key = 100; key < 300; ++key) EXPECT_TRUE(limit.try_reserve(key));
}

TEST(full_table, holds_have_a_bound_of_their_own_and_outlast_a_flood) {
  manual_clock clock;
  keyed_limiter limit{token_bucket{100, 1h, 100}, {.max_keys = 1000}, clock};
  int held = 0;
  const auto hold_ever_more = [&] {
    for (; held < 100'000; ++held) limit.hold_for(-held - 1, 1min);
  };
  EXPECT_THROW(hold_ever_more(), std::length_error);
  EXPECT_GE(held, 1000);
  for (int key = 0; key < 5000; ++key) EXPECT_TRUE(limit.try_acquire(key));
  for (int key = -held; key < 0; ++key) EXPECT_TRUE(limit.try_acquire(key).held());
  clock.advance(1min);
  for (int key = 0; key < 1000; ++key) limit.hold_for(key, 1min);
}

TEST(full_table, past_131071_live_policies_a_new_one_is_refused_until_one_rests) {
  manual_clock clock;
  keyed_limiter limit{token_bucket{1, 1s}, clock};
  const auto take = [&](std::uint64_t number) {
    return limit.try_acquire(number, token_bucket{1, 1min, 1 + number});
  };
  for (std::uint64_t number = 0; number < 131'071; ++number) ASSERT_TRUE(take(number));
  EXPECT_TRUE(take(131'071).no_room());
  EXPECT_EQ(take(9).remaining(), 8);
  EXPECT_TRUE(limit.try_acquire("own"));
  clock.advance(1min);
  for (std::uint64_t number = 200'000; number < 201'000; ++number) ASSERT_TRUE(take(number));
  EXPECT_EQ(take(9).remaining(), 8);
}

TEST(full_table, resets_of_other_keys_void_no_refund) {
  manual_clock clock;
  keyed_limiter limit{fixed_window{10, 1h}, clock};
  std::vector<receipt> open(1000);
  for (int key = 0; receipt & each : open) each = limit.try_reserve(key++, 10);
  for (int key = 1000; key < 3000; ++key) {
    EXPECT_TRUE(limit.try_acquire(key));
    limit.reset(key);
  }
  for (receipt& each : open) each.settle(0);
  EXPECT_EQ(limit.live_keys(), 0);
}

TEST(full_table, racing_threads_change_kinds_and_fold_and_no_key_gets_more) {
  manual_clock clock;
  keyed_limiter<> limit{token_bucket{1, 1h}, {.max_keys = 3000}, clock};
  std::vector<std::atomic<int>> admitted(20'000);
  std::vector<std::jthread> threads;
  for (const char* text : {"9/h burst 9", "9/h sliding-log", "9/month"}) {
    threads.emplace_back([&, policy = parse_policy(text)] {
      std::mt19937_64 random{policy.kind_index()};
      for (int call = 0; call < 30'000; ++call) {
        const std::size_t key = random() % (call % 2 == 0 ? 500 : admitted.size());
        admitted[key] += limit.try_acquire(key, policy) ? 1 : 0;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(*std::ranges::max_element(admitted), 9);
}

TEST(limiter_set, takes_a_cost_from_each_rate_and_one_place) {
  manual_clock clock;
  limiter_set limits{parse_policies("10/h sliding-log; 6/s burst 6; 1 in-flight"), {}, clock};
  receipt first = limits.try_reserve("a", 4);
  EXPECT_EQ(limits.try_reserve("a", 1).refused_by(), 2);
  first = {};
  EXPECT_EQ(limits.try_reserve("a", 4).refused_by(), 1);
  clock.advance(1s);
  EXPECT_TRUE(limits.try_reserve("a", 6));
  clock.advance(1s);
  EXPECT_EQ(limits.try_reserve("a").refused_by(), 0);
  EXPECT_TRUE(limits.try_reserve("b", 6));
}

}  // namespace
}  // namespace dripgate::testing
