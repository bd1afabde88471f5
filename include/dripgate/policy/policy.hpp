// What a policy is: arithmetic on a state. It reads no clock, takes no lock and does no I/O.
// Threads: constants.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>

#include <dripgate/arguments.hpp>
#include <dripgate/clock.hpp>
#include <dripgate/decision.hpp>
#include <dripgate/detail/wide.hpp>

namespace dripgate {

/// The range within which every policy is exact.
inline constexpr std::uint64_t max_count = 1'000'000'000'000;
inline constexpr std::chrono::nanoseconds min_period = std::chrono::microseconds{1};
inline constexpr std::chrono::nanoseconds max_period = std::chrono::days{366};
inline constexpr std::chrono::nanoseconds max_refill = std::chrono::days{36'525};

// For the library's own parts:

/// Units in use, as an exact fraction: the form in which one policy hands over to another.
struct usage {
  detail::wide amount = 0;
  std::uint64_t per_unit = 1;

  /// In parts of which `parts` make a unit, rounded up, and at most `most` units.
  constexpr detail::wide in_parts(std::uint64_t parts, std::uint64_t most) const {
    if (amount / per_unit >= most) return detail::times(most, parts);
    return (amount / per_unit * parts) + detail::divide_up(amount % per_unit * parts, per_unit);
  }
};

/// A charge of `estimate` units, made `at` some instant, whose real cost turned out to be `actual`.
struct settlement {
  instant at;
  std::uint64_t estimate = 0;
  std::uint64_t actual = 0;
};

/// A default-constructed state is fully rested.
template <class Policy>
concept pure_policy = requires(const Policy policy, typename Policy::state state, instant now,
                               std::uint64_t cost, settlement correction, usage used) {
  { policy.check(state, now, cost) } -> std::same_as<decision>;
  policy.charge(state, now, cost);  // only after `check` admitted a cost above zero
  policy.settle(state, now, correction);
  { policy.rested(state, now) } -> std::same_as<bool>;
  { policy.in_use(state, now) } -> std::same_as<usage>;
  { policy.holding(used, now) } -> std::same_as<typename Policy::state>;
  { policy.largest_cost() } -> std::same_as<std::uint64_t>;
};

/// Checks, and charges if that admits.
template <pure_policy Policy>
[[gnu::always_inline]] constexpr decision check_and_charge(const Policy& policy,
                                                           typename Policy::state& state,
                                                           instant now, std::uint64_t cost) {
  if constexpr (requires { policy.check_and_charge(state, now, cost); }) {
    return policy.check_and_charge(state, now, cost);
  } else {
    const decision before = policy.check(state, now, cost);
    if (!before || cost == 0) return before;
    policy.charge(state, now, cost);
    return policy.check(state, now, 0);
  }
}

/// The state under `to` in which what was used under `from` stays used, up to the size of `to`.
template <pure_policy From, pure_policy To>
typename To::state carry_over(const From& from, typename From::state&& state, const To& to,
                              instant now) {
  if constexpr (std::same_as<From, To> && requires { to.trim(state, now); }) {
    // Windows of one length can also keep when each unit was used.
    if (from.period() == to.period()) {
      to.trim(state, now);
      return std::move(state);
    }
  }
  return to.holding(from.in_use(state, now), now);
}

namespace detail {

/// Makes a policy from numbers that came out of one.
struct unchecked {};

/// Throws std::invalid_argument unless both are within the exact range.
void validate_rate(std::uint64_t count, std::chrono::nanoseconds period);

constexpr decision::outcome outcome_of(std::uint64_t cost, std::uint64_t largest_cost, bool fits) {
  if (cost > largest_cost) return decision::outcome::never;
  return fits || cost == 0 ? decision::outcome::admitted : decision::outcome::refused;
}

}  // namespace detail
}  // namespace dripgate
