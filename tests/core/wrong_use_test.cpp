// What a hurried caller passes. tests/project/test_wrong_use.py has what must not compile.
#include <atomic>
#include <cmath>
#include <sstream>
#include <vector>

#include <dripgate/dripgate.hpp>

#include "support/rejected.hpp"

namespace dripgate {
namespace {

using namespace std::chrono_literals;

TEST(wrong_use, any_integer_is_a_count_or_a_cost) {
  const int count = static_cast<int>(std::string{"three"}.size()) - 2;
  limiter limit{token_bucket{count, 1h, count * 4}};
  const std::atomic<int> shared{1};
  enum : std::uint8_t { one = 1 };
  EXPECT_TRUE(limit.try_acquire(count) && limit.try_acquire(std::uint8_t{1}) &&
              limit.try_acquire(shared) && limit.try_acquire(one));
  receipt estimate = limit.try_reserve(count);
  estimate.settle({count + 1});
  EXPECT_EQ(limit.peek().remaining(), 2);
  EXPECT_EQ((sliding_log{count, 1s}), (sliding_log{3U, 1s}));
}

TEST(wrong_use, a_negative_number_throws_and_changes_nothing) {
  limiter limit{sliding_log{5, 1h}};
  keyed_limiter keyed{token_bucket::unlimited()};
  receipt estimate = limit.try_reserve(2);
  EXPECT_REJECTED("settle a receipt", limit.try_acquire(-1));
  EXPECT_REJECTED("not -2", limit.peek(-2));
  EXPECT_REJECTED("0 or more", limit.claim(-1L));
  EXPECT_REJECTED("0 or more", limit.try_reserve(-1));
  EXPECT_REJECTED("0 or more", keyed.try_acquire("a", -1));
  EXPECT_REJECTED("0 or more", sampler{1s}.try_sample(-1));
  EXPECT_REJECTED("0 or more", estimate.settle(-1));
  EXPECT_REJECTED("0 or more", token_bucket{1, 1s, -1});
  EXPECT_REJECTED("0 or more", fixed_window{-1, 1s});
  EXPECT_EQ(limit.peek().remaining(), 3);
  EXPECT_TRUE(estimate.can_settle());
}

TEST(wrong_use, a_null_pointer_throws) {
  const char* const unset = nullptr;
  keyed_limiter keyed{token_bucket{1, 1s}};
  std::vector<const char*> keys(200, "a");
  keys.push_back(unset);
  std::vector<decision> answers(keys.size());
  EXPECT_REJECTED("null pointer", parse_policy(unset));
  EXPECT_REJECTED("null pointer", parse_duration(unset));
  EXPECT_REJECTED("null pointer", keyed.try_acquire(unset));
  EXPECT_REJECTED("null pointer", keyed.reset(unset));
  EXPECT_REJECTED("null pointer", keyed.try_acquire_batch(keys, answers));
  EXPECT_REJECTED("a limiter's claim()", try_acquire_all(keyed.claim("a"), claim{}));
  EXPECT_TRUE(keyed.try_acquire("a"));
}

TEST(wrong_use, too_few_costs_or_answers_throw) {
  limiter limit{sliding_log{5, 1h}};
  keyed_limiter keyed{sliding_log{5, 1h}};
  receipt both = try_reserve_all(limit.claim(), keyed.claim(7));
  std::vector claims{limit.claim(), keyed.claim(7)};
  std::vector<decision> one_answer(1);
  EXPECT_REJECTED("2 limits", both.settle(0));
  EXPECT_REJECTED("an answer to each", ask_all(claims, one_answer, intent::acquire).value());
  EXPECT_REJECTED("an answer to each", keyed.try_acquire_batch(std::vector{1, 2}, one_answer));
  EXPECT_EQ(limit.peek().remaining(), 4);
}

TEST(wrong_use, claims_may_come_in_any_list) {
  limiter limit{sliding_log{9, 1h}};
  const std::vector kept{limit.claim(), limit.claim()};
  EXPECT_EQ(try_acquire_all({limit.claim(), limit.claim(2)}).remaining(), 6);
  EXPECT_EQ(try_acquire_all(kept).remaining(), 4);
  EXPECT_EQ(try_acquire_all(std::vector{limit.claim()}).remaining(), 3);
}

TEST(wrong_use, a_duration_does_not_wrap_around) {
  manual_clock clock;
  EXPECT_REJECTED("2262", clock.advance(std::chrono::years{400}));
  clock.advance(1.5s);
  EXPECT_REJECTED("use set", clock.advance(-1s));
  EXPECT_REJECTED("2262", clock.advance(std::chrono::hours::max()));
  EXPECT_REJECTED("NaN", clock.advance(std::chrono::duration<double>{std::nan("")}));
  EXPECT_EQ(clock.now(), instant{1500ms});
}

TEST(decision, prints_in_words) {
  manual_clock clock;
  limiter limit{token_bucket{10, 1s, 2}, clock};
  std::ostringstream text;
  text << limit.try_acquire() << "; " << try_acquire_all(limit.claim(2)) << "; "
       << limit.try_reserve(3) << "; " << limiter{token_bucket::unlimited()}.peek();
  EXPECT_EQ(text.str(),
            "admitted, 1 remaining; refused, retry in 100 ms; refused, the cost can never fit; "
            "admitted, unlimited");
}

}  // namespace
}  // namespace dripgate
