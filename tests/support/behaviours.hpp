// The behaviours that every limiter must show. To run them on another, instantiate the suite:
//   INSTANTIATE_TEST_SUITE_P(name, behaviours, Values(make_subject));
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include <gtest/gtest.h>

#include <dripgate/dripgate.hpp>

namespace dripgate::testing {

/// One state under one policy, reached through the limiter's own verbs.
struct subject {
  std::shared_ptr<gate> limit;
  std::function<decision(std::uint64_t)> try_acquire;
  std::function<decision(std::uint64_t)> peek;

  claim claim_of(std::uint64_t cost) const { return limit->claim("key", cost); }
  receipt try_reserve(std::uint64_t cost = 1) const { return try_reserve_all(claim_of(cost)); }
  void set_policy(std::string_view text) const { limit->set_policy(parse_policy(text)); }

  /// Makes `calls` calls of cost 1, and counts those that are admitted.
  int admitted_of(int calls) const {
    int admitted = 0;
    for (int i = 0; i < calls; ++i) admitted += try_acquire(1) ? 1 : 0;
    return admitted;
  }
};

/// `key` is "key" for a keyed limiter, and absent otherwise.
template <class Limiter, class... Key>
subject subject_of(const std::shared_ptr<Limiter>& limit, Key... key) {
  return {limit, [=](std::uint64_t cost) { return limit->try_acquire(key..., cost); },
          [=](std::uint64_t cost) { return limit->peek(key..., cost); }};
}

using subject_factory = subject (*)(const any_policy&, manual_clock&);

class behaviours : public ::testing::TestWithParam<subject_factory> {
 protected:
  subject make(const any_policy& policy) { return GetParam()(policy, clock); }
  subject make(std::string_view text) { return make(parse_policy(text)); }
  void at(std::chrono::nanoseconds time) { clock.set(instant{time}); }

  manual_clock clock;
};

/// Those of a limiter with keys, to which a call may bring a policy of any kind.
class keyed_behaviours : public behaviours {};

/// Each kind of policy, admitting five at once and five a second.
inline constexpr std::array five_a_second{"5/s burst 5", "5/s sliding-log", "5/s fixed-window",
                                          "5/s sliding-window"};

}  // namespace dripgate::testing
