// What a claim does to a state, for every gate that keeps its states in this process.
#pragma once

#include <cstdint>

#include <dripgate/gate.hpp>
#include <dripgate/policy/policy.hpp>

namespace dripgate::detail {

template <policy Policy>
decision answer_claim(const Policy& rule, typename Policy::state& state, instant now,
                      std::uint32_t epoch, claim& wanted, intent purpose) {
  if (purpose == intent::peek) return rule.check(state, now, wanted.cost);
  const decision answer = check_and_charge(rule, state, now, wanted.cost);
  wanted.epoch = epoch;
  wanted.charged_at = now;
  if constexpr (requires { rule.dated(state, now); }) wanted.charged_at = rule.dated(state, now);
  return answer;
}

/// In a later epoch the estimate can no longer be told from other use. So nothing is refunded,
/// and an excess counts from now.
template <policy Policy>
void settle_claim(const Policy& rule, typename Policy::state& state, instant now,
                  std::uint32_t epoch, const claim& charged, std::uint64_t actual) {
  if (epoch == charged.epoch) {
    rule.settle(state, now, {charged.charged_at, charged.cost, actual});
  } else if (actual > charged.cost) {
    rule.settle(state, now, {now, 0, actual - charged.cost});
  }
}

}  // namespace dripgate::detail
