// Random calls, over the whole range of each policy, against the naive model.
#include <algorithm>
#include <deque>
#include <random>

#include "behaviours.hpp"
#include "model.hpp"

namespace dripgate::testing {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_{seed} {}

  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }

  /// From 1 to `most`: every magnitude is as likely, and the ends are common.
  std::uint64_t up_to(std::uint64_t most) {
    if (below(8) == 0) return most;
    return 1 + (below(most) >> below(static_cast<std::uint64_t>(std::bit_width(most))));
  }

  nanoseconds up_to(nanoseconds most) {
    return nanoseconds{static_cast<std::int64_t>(up_to(detail::ticks(most + 1ns)) - 1)};
  }

  any_policy policy(std::uint64_t kind) {
    const std::uint64_t count = up_to(below(2) == 0 ? 20 : max_count);
    const nanoseconds period = std::max(min_period, up_to(max_period));
    if (kind == 0) return sliding_log{count, period};
    if (kind == 1) return fixed_window{count, period};
    if (kind == 2) return sliding_window{count, period};
    if (kind == 3) {
      using enum calendar_unit;
      return calendar_quota{count, std::array{day, week, month, month}.at(below(4))};
    }
    const detail::wide most_burst =
        detail::times(detail::ticks(max_refill), count) / detail::ticks(period);
    return token_bucket{count, period,
                        up_to(detail::low_half(std::min<detail::wide>(most_burst, max_count)))};
  }

 private:
  std::mt19937_64 engine_;
};

/// `wait` is the shortest wait after which `holds`, unless it runs past the clock's range.
template <class Holds>
void expect_shortest(instant now, nanoseconds wait, const Holds& holds) {
  if (wait > instant::max() - now - 24h) return;
  EXPECT_TRUE(holds(now + wait));
  EXPECT_TRUE(wait == 0ns || !holds(now + wait - 1ns));
}

void expect_matches(const decision& answer, const model& naive, instant now, std::uint64_t cost) {
  EXPECT_EQ(answer.remaining(), naive.remaining(now));
  expect_shortest(now, answer.reset_after(), [&](instant time) { return naive.rested(time); });
  if (answer) {
    EXPECT_EQ(answer.retry_after(), 0ns);
  } else if (!answer.never()) {
    expect_shortest(now, answer.retry_after(),
                    [&](instant time) { return naive.remaining(time) >= cost; });
  }
}

class random_run {
 public:
  random_run(dice& roll, const any_policy& policy, subject limit, manual_clock& clock)
      : roll_{roll}, policy_{policy}, limit_{std::move(limit)}, clock_{clock} {}

  void step() {
    pass_time();
    if (!open_.empty() && roll_.below(4) == 0) settle_oldest();
    if (roll_.below(6) == 0) return take_what_fits();
    const instant now = clock_.now();
    const std::uint64_t cost = roll_.up_to(policy_.largest_cost() + 2) - 1;
    const bool fits = cost <= naive_->remaining(now);
    const std::uint64_t verb = roll_.below(4);
    const decision answer = call(verb, cost);
    EXPECT_EQ(static_cast<bool>(answer), fits);
    EXPECT_EQ(answer.never(), cost > policy_.largest_cost());
    if (fits && verb != 0) naive_->take(now, cost);
    expect_matches(answer, *naive_, now, cost);
    last_wait_ = answer.retry_after();
  }

 private:
  /// Often to the very nanosecond at which the last refusal ends, or the one before.
  void pass_time() {
    const std::uint64_t choice = roll_.below(4);
    if (choice == 0 && last_wait_ > 0ns && last_wait_ < max_period) {
      clock_.advance(last_wait_ - nanoseconds{roll_.below(2)});
    } else if (choice > 1) {
      clock_.advance(roll_.up_to(policy_.period()) * (choice == 2 ? 2 : 1) / (choice == 2 ? 1 : 8));
    }
  }

  void take_what_fits() {
    const instant now = clock_.now();
    const std::uint64_t room = naive_->remaining(now);
    const std::uint64_t amount = roll_.up_to(policy_.largest_cost() + 1);
    std::uint64_t taken = std::min(amount, room);
    if (roll_.below(2) == 0) {
      EXPECT_EQ(limit_.limit->try_acquire_up_to("key", amount).taken(), taken);
    } else {
      limit_.limit->lower_remaining("key", amount - 1);
      taken = detail::excess(room, amount - 1);
    }
    naive_->take(now, taken);
    expect_matches(limit_.peek(0), *naive_, now, 0);
  }

  decision call(std::uint64_t verb, std::uint64_t cost) {
    if (verb == 0) return limit_.peek(cost);
    return verb == 1 ? reserve(cost) : limit_.try_acquire(cost);
  }

  decision reserve(std::uint64_t cost) {
    receipt estimate = limit_.try_reserve(cost);
    const decision answer = static_cast<const decision&>(estimate);
    if (answer) open_.emplace_back(std::move(estimate), settlement{clock_.now(), cost, 0});
    return answer;
  }

  void settle_oldest() {
    auto& [estimate, correction] = open_.front();
    // Small enough that debts stay within the clock's range.
    const std::uint64_t excess = std::min(policy_.count(), policy_.largest_cost());
    correction.actual = std::min(roll_.up_to(correction.estimate + excess + 1) - 1, max_count);
    estimate.settle(correction.actual);
    naive_->settle(clock_.now(), correction);
    open_.pop_front();
  }

  dice& roll_;
  any_policy policy_;
  subject limit_;
  manual_clock& clock_;
  std::unique_ptr<model> naive_ = model::of(policy_);
  std::deque<std::pair<receipt, settlement>> open_;
  nanoseconds last_wait_{};
};

TEST_P(behaviours, decisions_equal_those_of_exact_fractions) {
  for (std::uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    dice roll{seed};
    const any_policy policy = roll.policy(seed % 5);
    at(roll.up_to(nanoseconds{24h * 365 * 60}));
    random_run run{roll, policy, make(policy), clock};
    for (int step = 0; step < 50 && !HasFailure(); ++step) {
      SCOPED_TRACE(::testing::Message{} << policy << ", seed " << seed << ", step " << step);
      run.step();
    }
  }
}

}  // namespace
}  // namespace dripgate::testing
