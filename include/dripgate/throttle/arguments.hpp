// What a throttle is made from, what a caller asks of it, and for how long. Each converts from
// the plain values that callers write, and is meant only as a parameter.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <stop_token>
#include <string_view>
#include <utility>
#include <variant>

#include <boost/container/small_vector.hpp>

#include <dripgate/gate.hpp>
#include <dripgate/policy/any_policy.hpp>

namespace dripgate {

namespace detail {

using claim_list = boost::container::small_vector<claim, 1>;

inline std::span<claim> span_of(claim_list& claims) { return {claims.data(), claims.size()}; }

}  // namespace detail

/// A policy, for a limit of the throttle's own; or any limiter, which must outlive the throttle.
class limit_source {
 public:
  limit_source(const policy_or_any auto& rule) : source_{any_policy{rule}} {}
  limit_source(gate& limiter) : source_{&limiter} {}

  const std::variant<any_policy, gate*>& get() const { return source_; }

 private:
  std::variant<any_policy, gate*> source_;
};

///     3                                the same cost from each of the throttle's limits
///     {1, 4000}                        a cost for each
///     "alice"  or  {"alice", 3}        with a key, for the limits that have keys
///     {"alice", {1, 4000}}
///     {users.claim(7), all.claim()}    claims, on any limiters
class demand {
 public:
  demand(std::uint64_t cost = 1) : costs_{cost} {}
  demand(std::initializer_list<std::uint64_t> costs) : costs_{costs} {}

  template <std::convertible_to<std::string_view> Key>
  demand(const Key& key, std::uint64_t cost = 1) : key_{key}, costs_{cost} {}
  demand(std::string_view key, std::initializer_list<std::uint64_t> costs)
      : key_{key}, costs_{costs} {}

  demand(const claim& only) : claims_{only} {}
  demand(std::initializer_list<claim> claims) : claims_{claims} {}
  demand(std::span<const claim> claims) : claims_(claims.begin(), claims.end()) {}

  /// Adds the claims to `into`. Throws std::invalid_argument if the costs do not match `limits`.
  void resolve(std::span<gate* const> limits, detail::claim_list& into) const;

 private:
  std::string_view key_;
  boost::container::small_vector<std::uint64_t, 2> costs_;
  detail::claim_list claims_;
};

/// A timeout, a deadline or a stop token, or a time and a token. By default, none.
class wait_limit {
 public:
  wait_limit() = default;
  wait_limit(std::stop_token stop) : stop_{std::move(stop)} {}

  template <class Count, class Ratio>
  wait_limit(std::chrono::duration<Count, Ratio> timeout, std::stop_token stop = {})
      : stop_{std::move(stop)} {
    if (std::chrono::duration<double>{timeout} < max_refill) {
      timeout_ = std::chrono::ceil<std::chrono::nanoseconds>(std::max(timeout, timeout.zero()));
    }
  }

  template <class Clock, class Duration>
  wait_limit(std::chrono::time_point<Clock, Duration> deadline, std::stop_token stop = {})
      : wait_limit{deadline - Clock::now(), std::move(stop)} {}

  /// An `instant`, which is also what `system_clock` gives, is read on the throttle's clock.
  wait_limit(instant deadline, std::stop_token stop = {})
      : deadline_{deadline}, stop_{std::move(stop)} {}

  instant deadline(instant now) const {
    return timeout_ < instant::max() - now ? now + timeout_ : deadline_;
  }
  const std::stop_token& stop() const { return stop_; }

 private:
  std::chrono::nanoseconds timeout_ = std::chrono::nanoseconds::max();
  instant deadline_ = instant::max();
  std::stop_token stop_;
};

}  // namespace dripgate
