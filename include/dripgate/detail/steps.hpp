// What a claim does to a state, wherever that is kept.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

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

/// Claims on one state must fit together, so each asks for the sum of them all. `is_twin(claim)`
/// tells those of `all` that share the state.
template <class Claims, class IsTwin>
std::uint64_t joint_cost(const Claims& all, const IsTwin& is_twin) {
  wide cost = 0;
  for (const claim& each : all) cost += is_twin(each) ? each.cost : 0;
  return low_half(std::min<wide>(cost, max_uint64));
}

/// What settling should do, if anything. In a later epoch the estimate can no longer be told from
/// other use. So nothing is refunded, and an excess counts from now.
inline std::optional<settlement> settlement_of(const claim& charged, std::uint64_t actual,
                                               std::uint32_t epoch, instant now) {
  if (epoch == charged.epoch) return settlement{charged.charged_at, charged.cost, actual};
  if (actual <= charged.cost) return std::nullopt;
  return settlement{now, 0, actual - charged.cost};
}

template <policy Policy>
void settle_claim(const Policy& rule, typename Policy::state& state, instant now,
                  std::uint32_t epoch, const claim& charged, std::uint64_t actual) {
  if (const auto correction = settlement_of(charged, actual, epoch, now)) {
    rule.settle(state, now, *correction);
  }
}

}  // namespace dripgate::detail
