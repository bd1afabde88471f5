// What a claim does to a state, wherever that is kept.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include <dripgate/gate.hpp>
#include <dripgate/policy/policy.hpp>

namespace dripgate::detail {

template <pure_policy Policy>
decision answer_claim(const Policy& policy, typename Policy::state& state, instant now,
                      std::uint32_t epoch, claim& wanted, intent purpose) {
  if (purpose == intent::peek || purpose == intent::check)
    return policy.check(state, now, wanted.cost);
  const decision answer = check_and_charge(policy, state, now, wanted.cost);
  wanted.epoch = epoch;
  wanted.charged_at = now;
  if constexpr (requires { policy.charge_time(state, now); })
    wanted.charged_at = policy.charge_time(state, now);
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

inline claim with_twins(const claim& one, std::span<const claim> all) {
  claim merged = one;
  merged.cost = joint_cost(
      all, [&](const claim& other) { return other.limit == one.limit && other.key == one.key; });
  return merged;
}

/// What settling should do, if anything. In a later epoch the estimate can no longer be told from
/// other use. So nothing is refunded, and an excess counts from now.
inline std::optional<settlement> settlement_of(const claim& charged, std::uint64_t actual,
                                               std::uint32_t epoch, instant now) {
  if (epoch == charged.epoch) return settlement{charged.charged_at, charged.cost, actual};
  if (actual <= charged.cost) return std::nullopt;
  return settlement{now, 0, actual - charged.cost};
}

template <pure_policy Policy>
void settle_claim(const Policy& policy, typename Policy::state& state, instant now,
                  std::uint32_t epoch, const claim& charged, std::uint64_t actual) {
  if (const auto correction = settlement_of(charged, actual, epoch, now)) {
    policy.settle(state, now, *correction);
  }
}

}  // namespace dripgate::detail
