// The policy for calls in flight: at most `count` places are taken at once. Time gives none back.
// A receipt holds its places until it is dropped, so only calls that give one may take any.
// Threads: a plain value.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include <dripgate/policy/policy.hpp>

namespace dripgate {

/// A call takes as many places as it costs.
class in_flight {
 public:
  /// A count of zero refuses everything. Throws std::invalid_argument for one above 10^12.
  explicit in_flight(units count) : count_{count} { detail::validate_rate(count_, period()); }

  /// What it was made from, which is also the most that one call can take.
  constexpr std::uint64_t count() const { return count_; }
  constexpr std::uint64_t largest_cost() const { return count_; }

  /// Whether both have the same count.
  constexpr bool operator==(const in_flight&) const = default;

  // For the library's own parts:

  static constexpr std::string_view name = "in-flight";

  constexpr in_flight(detail::unchecked /*tag*/, std::uint64_t count, std::uint64_t /*period*/,
                      std::uint64_t /*size*/)
      : count_{count} {}

  /// Only the wait that a refusal suggests.
  static constexpr std::chrono::nanoseconds period() { return std::chrono::seconds{1}; }

  struct state {
    std::uint64_t taken = 0;
  };

  constexpr decision check(const state& places, instant /*now*/, std::uint64_t cost) const {
    const std::uint64_t free = detail::excess(count_, places.taken);
    const std::uint64_t second = detail::ticks(period());
    return decision::raw{.result = detail::outcome_of(cost, count_, cost <= free),
                         .counts_places = true,
                         .count = count_,
                         .period = period(),
                         .room = detail::times(free, second),
                         .wait = cost <= free ? 0 : second,
                         .rest = 0};
  }

  static constexpr void charge(state& places, instant /*now*/, std::uint64_t cost) {
    places.taken += cost;
  }

  static constexpr void settle(state& places, instant /*now*/, const settlement& correction) {
    places.taken = detail::excess(places.taken, correction.estimate) + correction.actual;
  }

  static constexpr bool rested(const state& places, instant /*now*/) { return places.taken == 0; }
  static constexpr usage in_use(const state& places, instant /*now*/) { return {places.taken}; }

  /// Not cut to the count, since each place will be given back.
  static constexpr state holding(const usage& used, instant /*now*/) {
    return {detail::low_half(used.amount)};
  }

 private:
  std::uint64_t count_;
};

}  // namespace dripgate
