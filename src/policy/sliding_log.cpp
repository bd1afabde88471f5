#include <dripgate/policy/sliding_log.hpp>

#include <array>

namespace dripgate {

/// The steps lie on a fixed grid, so that a call which is merged again and again still gets old.
sliding_log::state sliding_log::stricter(state one, const state& other, instant now) const {
  constexpr std::int64_t steps = 8;
  now = std::max({now, one.newest(), other.newest()});
  if (rested(one, now) && other.size() <= steps + 1) {
    state copy = one.empty_like();
    for (std::size_t i = first_live(other, now); i < other.size(); ++i) {
      copy.append(other.time_of(i), other.cost_from(i) - other.cost_from(i + 1), period());
    }
    return copy;
  }
  bool will_do = true;
  for (std::size_t i = first_live(other, now); will_do && i < other.size(); ++i) {
    const instant just_before = other.time_of(i) - std::chrono::nanoseconds{1};
    will_do = one.cost_from(one.first_after(just_before)) >= other.cost_from(i);
  }
  if (will_do) return one;

  const std::chrono::nanoseconds step = (period() / steps) + std::chrono::nanoseconds{1};
  const instant last_edge = now - now.time_since_epoch() % step;
  const auto edge = [&](std::int64_t index) { return last_edge - (steps - index) * step; };

  std::array<std::uint64_t, steps + 2> cost_after{};
  for (std::int64_t index = 0; index <= steps; ++index) {
    const instant since = std::max(edge(index), now - period());
    cost_after.at(static_cast<std::size_t>(index)) =
        std::max(one.cost_from(one.first_after(since)), other.cost_from(other.first_after(since)));
  }

  const instant newest = std::max(one.newest(), other.newest());
  state merged = one.empty_like();
  for (std::size_t index = 0; index <= steps; ++index) {
    const instant end = std::min(edge(static_cast<std::int64_t>(index) + 1), newest);
    const std::uint64_t cost = cost_after.at(index) - cost_after.at(index + 1);
    if (cost > 0) merged.append(end, cost, period());
  }
  return merged;
}

}  // namespace dripgate
