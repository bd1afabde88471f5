// What a waiter can lack: one key of one limit, a thread, or room on the way to a store.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>

#include <boost/container/small_vector.hpp>
#include <boost/container_hash/hash.hpp>

#include <dripgate/detail/throttle/waiter.hpp>

namespace dripgate::detail {

/// Two resources that collide, at a chance of 2^-64, only wait for one another.
using resource_id = std::uint64_t;

inline constexpr resource_id thread_resource = 0;
inline constexpr resource_id store_resource = 1;

inline resource_id resource_of(const gate* limit, key_digest key) {
  std::size_t id = key.low;
  boost::hash_combine(id, limit);
  return id;
}
inline resource_id resource_of(const claim& wanted) {
  return resource_of(wanted.limit, wanted.key);
}

/// Equal for sets of claims on the same resources. What costs nothing needs none.
inline std::uint64_t resources_of(std::span<const claim> claims) {
  std::size_t id = 0;
  bool is_free = true;
  for (const claim& wanted : claims) {
    boost::hash_combine(id, resource_of(wanted));
    is_free = is_free && wanted.cost == 0;
  }
  return is_free ? 0 : id;
}

inline bool asks_the_same(std::span<const claim> one, std::span<const claim> other) {
  const auto terms = [](const claim& each) {
    return std::tie(each.limit, each.key, each.cost, each.brought);
  };
  return std::ranges::equal(one, other, {}, terms, terms);
}

/// The heir must ask the same.
inline void hand_over_charge(std::span<const claim> charged, waiter& heir) {
  for (std::size_t i = 0; i < charged.size(); ++i) {
    heir.claims[i].charged_at = charged[i].charged_at;
    heir.claims[i].epoch = charged[i].epoch;
  }
}

inline int priority_of(std::span<const claim> claims) {
  return claims.empty() ? 0 : claims.front().priority;
}

/// Equal for waiters that go in order of arrival whatever happens.
inline std::uint64_t line_of(std::span<const claim> claims, std::uint64_t flow) {
  constexpr std::uint64_t far_apart = 0x9E3779B97F4A7C15;
  return resources_of(claims) + flow +
         (static_cast<std::uint64_t>(priority_of(claims)) * far_apart);
}

inline std::uint64_t id_of_line(const waiter& entrant) {
  return line_of(span_of(entrant.claims), entrant.flow()) + (entrant.needs_thread ? 1 : 0);
}

/// A resource that a waiter lacks, or would lack if another took it first.
struct obstacle {
  resource_id resource = 0;
  instant until = instant::max();
  std::chrono::nanoseconds refill_time{};  // that the waiter's cost takes to come back
  bool is_open_ended = false;              // so that `until` is only when to look again
};
using obstacle_list = boost::container::small_vector<obstacle, 2>;

/// The time that `units` take at a rate, rounded down. Without a count, it is zero.
inline std::chrono::nanoseconds time_for(wide units, std::uint64_t count,
                                         std::chrono::nanoseconds period) {
  if (count == 0) return {};
  constexpr wide longest = ticks(std::chrono::nanoseconds::max());
  const wide span = std::min<wide>(units, max_uint64) * ticks(period) / count;
  return std::chrono::nanoseconds{low_half(std::min(span, longest))};
}

}  // namespace dripgate::detail
