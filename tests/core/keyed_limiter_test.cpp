#include <atomic>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "support/behaviours.hpp"

namespace dripgate::testing {
namespace {

using namespace std::chrono_literals;

subject any_keyed(const any_policy& policy, manual_clock& clock) {
  return subject_of(std::make_shared<keyed_limiter<>>(policy, clock), "key");
}

subject typed_keyed(const any_policy& policy, manual_clock& clock) {
  return policy.visit([&]<class Kind>(const Kind& typed) {
    using held = std::conditional_t<std::same_as<Kind, in_flight>, any_policy, Kind>;
    return subject_of(std::make_shared<keyed_limiter<held>>(typed, clock), "key");
  });
}

INSTANTIATE_TEST_SUITE_P(keyed_limiter, behaviours, ::testing::Values(any_keyed, typed_keyed));
INSTANTIATE_TEST_SUITE_P(keyed_limiter, keyed_behaviours, ::testing::Values(any_keyed));

std::uint64_t admitted_among(keyed_limiter<>& limit, std::uint64_t first, std::uint64_t count) {
  std::uint64_t admitted = 0;
  for (std::uint64_t key = first; key < first + count; ++key) {
    admitted += limit.try_acquire(key) ? 1U : 0U;
  }
  return admitted;
}

TEST(keyed_limiter, keys_of_any_form_are_apart) {
  keyed_limiter limit{token_bucket{1, 1h}};
  const std::string huge(1 << 20, 'x');
  for (const bool first : {true, false}) {
    EXPECT_EQ(static_cast<bool>(limit.try_acquire(0)), first);
    for (const std::string& key : {std::string{}, std::string(8, '\0'), huge, huge + 'y'}) {
      EXPECT_EQ(static_cast<bool>(limit.try_acquire(key)), first);
    }
  }
  EXPECT_EQ(limit.live_keys(), 5);
}

TEST(keyed_limiter, each_key_acts_as_a_limiter_of_its_own) {
  for (const char* text : five_a_second) {
    manual_clock clock;
    keyed_limiter keyed{parse_policy(text), {.max_keys = 2000}, clock};
    std::map<std::uint64_t, limiter<>> naive;
    std::mt19937_64 random{1};
    for (int call = 0; call < 60'000; ++call) {
      if (call % 10'000 == 9999) {
        keyed.set_policy(parse_policy(five_a_second.at(random() % 4)));
        for (auto& [key, single] : naive) single.set_policy(keyed.policy());
      }
      clock.advance(std::chrono::microseconds{random() % 1000});
      const std::uint64_t key = static_cast<std::uint64_t>(call / 8) + (random() % 500);
      const std::uint64_t cost = random() % 4;
      const decision expected =
          naive.try_emplace(key, keyed.policy(), clock).first->second.try_acquire(cost);
      const decision answer = keyed.try_acquire(key, cost);
      ASSERT_EQ(answer.retry_after(), expected.retry_after()) << text << ", call " << call;
      ASSERT_EQ(answer.reset_after(), expected.reset_after()) << text << ", call " << call;
    }
    EXPECT_EQ(keyed.overflowed(), 0);
  }
}

TEST(keyed_limiter, holds_exactly_max_keys_and_reuses_rested_slots) {
  for (const std::uint64_t most : {1U, 7U, 1000U, 100'000U}) {
    manual_clock clock;
    keyed_limiter<> limit{token_bucket{1, 1h}, {.max_keys = most}, clock};
    for (std::uint64_t round = 0; round < 3; ++round, clock.advance(1h)) {
      EXPECT_EQ(admitted_among(limit, round * most, most), most);
      EXPECT_EQ(limit.live_keys(), most);
      EXPECT_EQ(limit.overflowed(), 0);
    }
  }
}

TEST(keyed_limiter, passing_keys_fit_a_small_table_for_ever) {
  manual_clock clock;
  keyed_limiter limit{token_bucket{3, 1s, 10}, {.max_keys = 500}, clock};
  for (int key = 0; key < 1'000'000; ++key, clock.advance(1ms)) {
    ASSERT_TRUE(limit.try_acquire(key));
  }
  EXPECT_EQ(limit.overflowed(), 0);
  EXPECT_EQ(limit.live_keys(), 333);
}

TEST(keyed_limiter, reset_forgets_one_key_and_its_open_receipts) {
  manual_clock clock;
  keyed_limiter limit{token_bucket{1, 1h}, clock};
  receipt before = limit.try_reserve("alice", 1);
  EXPECT_TRUE(limit.try_acquire("bob"));
  limit.reset("alice");
  EXPECT_TRUE(limit.try_acquire("alice"));
  before.settle(0);
  EXPECT_FALSE(limit.try_acquire("alice"));
  EXPECT_FALSE(limit.try_acquire("bob"));
}

TEST(keyed_limiter, a_batch_equals_its_calls_in_turn) {
  manual_clock clock;
  keyed_limiter batched{token_bucket{1, 1h, 4}, clock};
  keyed_limiter single{token_bucket{1, 1h, 4}, clock};
  for (const std::size_t size : {0U, 3U, 1000U}) {
    std::vector<std::string> keys(size);
    std::vector<std::uint64_t> costs(size);
    for (std::size_t i = 0; i < size; ++i) {
      keys[i] = std::to_string(i * i % 301);
      costs[i] = i % 3;
    }
    std::vector<decision> answers(size);
    batched.try_acquire_batch(keys, answers, costs);
    for (std::size_t i = 0; i < size; ++i) {
      const decision expected = single.try_acquire(keys[i], costs[i]);
      ASSERT_EQ(answers[i].retry_after(), expected.retry_after());
      ASSERT_EQ(answers[i].remaining(), expected.remaining());
    }
  }
  EXPECT_THROW(batched.try_acquire_batch(std::vector{1, 2}, {}), std::invalid_argument);
}

TEST(keyed_limiter, racing_threads_admit_each_key_once_while_the_table_grows_and_changes) {
  manual_clock clock;
  keyed_limiter<> limit{token_bucket{1, 1h}, clock};
  std::atomic<std::uint64_t> admitted = 0;
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) {
    thread = std::jthread{[&] { admitted += admitted_among(limit, 0, 100'000); }};
  }
  for (const char* text : {"1/h sliding-log", "1/day", "1/h fixed-window"}) {
    limit.set_policy(parse_policy(text));
  }
  threads.clear();
  EXPECT_EQ(admitted, 100'000);
}

TEST(keyed_limiter, max_keys_has_a_range) {
  EXPECT_TRUE(keyed_limiter(token_bucket(1, 1s), {.max_keys = 1'000'000'000}).try_acquire(1));
  EXPECT_THROW(keyed_limiter(token_bucket(1, 1s), {.max_keys = 0}), std::invalid_argument);
  EXPECT_THROW(keyed_limiter(token_bucket(1, 1s), {.max_keys = 1'000'000'001}),
               std::invalid_argument);
}

TEST(sliding_log, memory_follows_the_calls_in_the_window) {
  const sliding_log policy{1'000'000'000, 24h};
  detail::log_budget budget{1 << 20};
  sliding_log::state log;
  log.draw_on(budget);
  for (int call = 0; call < 10'000; ++call) policy.charge(log, instant{call * 1s}, 1);
  EXPECT_LT(budget.left(), (1 << 20) - 160'000);
  for (const auto time : {30h, 31h, 32h}) policy.charge(log, instant{time}, 300'000'000);
  EXPECT_EQ(log.size(), 3);
  EXPECT_GT(budget.left(), (1 << 20) - 100);
}

TEST(sliding_log, without_memory_it_refuses_early_and_never_admits_more) {
  for (const std::size_t bytes : {0U, 100U, 600U}) {
    manual_clock clock;
    keyed_limiter limit{sliding_log{100, 1s}, {.max_log_bytes = bytes}, clock};
    std::vector<instant> admitted;
    for (int call = 0; call < 20'000; ++call, clock.advance(3ms)) {
      if (limit.try_acquire("key")) admitted.push_back(clock.now());
    }
    for (std::size_t i = 100; i < admitted.size(); ++i) {
      ASSERT_GE(admitted[i] - admitted[i - 100], 1s);
    }
    EXPECT_GT(admitted.size(), 4000) << bytes;
  }
}

TEST(sliding_log, past_its_most_entries_it_still_counts_every_call) {
  const sliding_log policy{max_count, 1h};
  sliding_log::state log;
  constexpr std::uint64_t calls = std::uint64_t{2} * detail::call_log::most_entries;
  for (std::uint64_t call = 0; call < calls; ++call) policy.charge(log, instant{call * 1ms}, 1);
  EXPECT_LE(log.size(), detail::call_log::most_entries + 1);
  EXPECT_EQ(policy.check(log, instant{59min}, 0).remaining(), max_count - calls);
  const auto wait = policy.check(log, instant{59min}, max_count - calls + 1).retry_after();
  EXPECT_GE(wait, 1min);
  EXPECT_LE(wait, 1min + 7ms);
}

}  // namespace
}  // namespace dripgate::testing
