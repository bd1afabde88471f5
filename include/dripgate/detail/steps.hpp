// What a claim does to a state, wherever that is kept.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include <dripgate/gate.hpp>
#include <dripgate/policy/policy.hpp>

namespace dripgate::detail {

/// What a claim takes of the `room` that there is.
constexpr std::uint64_t cost_within(std::uint64_t room, const claim& wanted, intent purpose) {
  if (purpose == intent::lower || purpose == intent::set_remaining)
    return excess(room, wanted.cost);
  // With no room at all, it is refused as one unit would be.
  if (purpose == intent::up_to) return std::min(wanted.cost, std::max<std::uint64_t>(room, 1));
  return wanted.cost;
}

template <pure_policy Policy>
instant charge_time(const Policy& policy, const typename Policy::state& state, instant now) {
  if constexpr (requires { policy.charge_time(state, now); }) return policy.charge_time(state, now);
  return now;
}

template <pure_policy Policy>
void make_room(const Policy& policy, typename Policy::state& state, instant now,
               std::uint64_t room) {
  if (policy.check(state, now, room)) return;
  const std::uint64_t used = excess(policy.largest_cost(), room);
  if constexpr (requires { policy.trim(state, now); }) {
    Policy{unchecked{}, used, ticks(policy.period()), used}.trim(state, now);
  } else {
    state = policy.holding({used}, now);
  }
}

/// Gives the cost that is still to be acquired.
template <pure_policy Policy>
[[gnu::noinline]] std::uint64_t begin_rare_claim(Policy policy, typename Policy::state& state,
                                                 instant now, claim& wanted, intent purpose) {
  if (purpose == intent::charge) {
    const settlement debt{charge_time(policy, state, now), 0, wanted.cost};
    if (policy.count() > 0) policy.settle(state, now, debt);
    return 0;
  }
  if (purpose == intent::set_remaining) make_room(policy, state, now, wanted.cost);
  return wanted.cost = cost_within(policy.check(state, now, 0).remaining(), wanted, purpose);
}

/// For any purpose but a hold. It leaves the cost that it asked for in `wanted`.
template <pure_policy Policy>
[[gnu::always_inline]] inline decision answer_claim(const Policy& policy,
                                                    typename Policy::state& state, instant now,
                                                    std::uint32_t epoch, claim& wanted,
                                                    intent purpose) {
  if (!may_charge(purpose)) return policy.check(state, now, wanted.cost);
  std::uint64_t cost = wanted.cost;
  if (purpose != intent::acquire) [[unlikely]] {
    cost = begin_rare_claim(policy, state, now, wanted, purpose);
  }
  const decision answer = check_and_charge(policy, state, now, cost);
  wanted.epoch = epoch;
  wanted.charged_at = charge_time(policy, state, now);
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

inline std::uint64_t cost_with_twins(const claim& one, std::span<const claim> all) {
  return joint_cost(
      all, [&](const claim& other) { return other.key == one.key && other.limit == one.limit; });
}

/// What settling should do, if anything. In a later epoch the estimate can no longer be told from
/// other use. So nothing is refunded, and an excess counts from now.
inline std::optional<settlement> settlement_of(const claim& charged, std::uint64_t actual,
                                               bool is_same_epoch, instant now) {
  if (is_same_epoch) return settlement{charged.charged_at, charged.cost, actual};
  if (actual <= charged.cost) return std::nullopt;
  return settlement{now, 0, actual - charged.cost};
}

}  // namespace dripgate::detail
