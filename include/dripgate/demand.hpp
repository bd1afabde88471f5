// What a throttle is made from, what a caller asks of it, and for how long. Each converts from
// the plain values that callers write.
// Threads: plain values.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <boost/container/small_vector.hpp>

#include <dripgate/arguments.hpp>
#include <dripgate/gate.hpp>
#include <dripgate/policy/any_policy.hpp>

namespace dripgate {

class key;

namespace detail {

/// Not a bare number, which is a cost.
template <class Type>
concept spells_a_key = (text<Type> && !std::is_null_pointer_v<Type>) || one_of<Type, key, key_view>;

using claim_list = boost::container::small_vector<claim, 1>;

inline std::span<claim> span_of(claim_list& claims) { return {claims.data(), claims.size()}; }
inline std::span<const claim> span_of(const claim_list& claims) {
  return {claims.data(), claims.size()};
}

/// A demand, as its throttle has understood it.
struct request {
  claim_list claims;
  std::uint64_t flow = 0;  // the hash of a key that only serves to take turns
  std::uint32_t weight = 1;
};

}  // namespace detail

/// A policy, for a limit of the throttle's own; or any limiter, which must outlive the throttle.
class limit_source {
 public:
  /// From either.
  limit_source(const policy_or_any auto& policy) : source_{any_policy{policy}} {}
  limit_source(gate& limiter) : source_{&limiter} {}

  // For the library's own parts:

  const std::variant<any_policy, gate*>& get() const { return source_; }

 private:
  std::variant<any_policy, gate*> source_;
};

/// A key that owns its text. A throttle takes a bare number for a cost, so a key that is a number
/// is written `dripgate::key{42}`.
class key {
 public:
  /// From text or an integer. Throws std::invalid_argument for a null pointer.
  template <std::convertible_to<key_view> Plain>
  key(const Plain& plain) {
    key_view{plain}.visit([this](auto value) { this->keep(value); });
  }

  /// For the calls of a `keyed_limiter`.
  operator key_view() const {
    if (number_) return *number_;
    return std::string_view{text_.data(), text_.size()};
  }

 private:
  void keep(std::uint64_t number) { number_ = number; }
  void keep(std::string_view text) { text_.assign(text.begin(), text.end()); }

  boost::container::small_vector<char, 64> text_;  // which spares most keys an allocation
  std::optional<std::uint64_t> number_;
};

/// What one call asks of a throttle. It owns its key, so it may be kept and used again.
///
///     3                              a cost, if the throttle has one limit
///     {1, 4000}                      a cost for each limit, in the throttle's order
///     "alice"  or  key{42}           a key, at a cost of 1 from each limit
///     {"alice", 3}                   a key and a cost
///     {key{42}, {1, 4000}}           a key, and a cost for each limit
///     {users.claim(7), hosts.claim("a")}    claims, on these or any other limiters
///
/// The call that takes it throws std::invalid_argument, with the fix, if it does not suit the
/// throttle: for the wrong number of costs, no key for a `keyed_limiter`, or a key that neither a
/// limit nor a fair order would use. A limit of the throttle's that the claims leave out is charged
/// 1 as well, if each claim costs 1 and it needs no key.
class demand {
 public:
  /// A cost of 1 from each limit.
  demand() : costs_{1} {}

  /// One cost, or one for each limit.
  template <detail::whole_number Cost>
  demand(const Cost& cost) : costs_{units{cost}} {}
  demand(std::initializer_list<units> costs) : costs_(costs.begin(), costs.end()) {}
  demand(const std::vector<std::uint64_t>& costs) : costs_(costs.begin(), costs.end()) {}

  /// A fraction does not compile.
  template <std::floating_point Fraction>
  demand(Fraction) = delete;  // a whole number is needed: round it, or count smaller units

  /// A key, with one cost or one for each limit. Throws std::invalid_argument for a null pointer.
  template <detail::spells_a_key Key>
  demand(const Key& plain, units cost = 1) : key_{plain}, costs_{cost} {}
  template <std::convertible_to<key_view> Key>
  demand(const Key& plain, std::initializer_list<units> costs)
      : key_{plain}, costs_(costs.begin(), costs.end()) {}

  /// Claims.
  demand(const claim& only) : claims_{std::in_place, 1, only} {}
  demand(std::initializer_list<claim> claims) : claims_{claims} {}
  demand(std::span<const claim> claims) : claims_{std::in_place, claims.begin(), claims.end()} {}
  demand(const std::vector<claim>& claims) : demand{std::span{claims}} {}

  /// The same call, ahead of all waiters of a lower priority. The usual one is 0.
  /// Throws std::invalid_argument unless it is from -100 to 100.
  [[nodiscard]] demand with_priority(int priority) const;

  /// The same call, for a throttle with a fair order: its key gets `weight` turns for each of a key
  /// with the usual 1. Throws std::invalid_argument unless it is from 1 to 1,000,000.
  [[nodiscard]] demand with_weight(units weight) const;

  // For the library's own parts:

  /// Gives `resolved` its claims, with at least one for each of `limits`.
  void resolve(std::span<gate* const> limits, bool is_fair, detail::request& resolved) const;

 private:
  std::int8_t priority_ = 0;
  std::uint32_t weight_ = 1;
  std::optional<key> key_;
  boost::container::small_vector<std::uint64_t, 2> costs_;
  std::optional<detail::claim_list> claims_;
};

/// A timeout, a deadline or a stop token, or a time and a token. By default, none.
class wait_limit {
 public:
  /// No limit, or only a stop token.
  wait_limit() = default;
  wait_limit(std::stop_token stop) : stop_{std::move(stop)} {}

  /// A timeout; one below zero counts as zero. Throws std::invalid_argument for a NaN.
  template <class Count, class Ratio>
  wait_limit(std::chrono::duration<Count, Ratio> timeout, std::stop_token stop = {})
      : timeout_{std::max(time_span{timeout}.get(), std::chrono::nanoseconds{0})},
        stop_{std::move(stop)} {}

  /// A deadline on any clock, which becomes a timeout here and now.
  template <class Clock, class Duration>
  wait_limit(std::chrono::time_point<Clock, Duration> deadline, std::stop_token stop = {})
      : wait_limit{roomy{deadline.time_since_epoch()} - Clock::now().time_since_epoch(),
                   std::move(stop)} {}

  /// An `instant`, which is also what `system_clock` gives, is read on the throttle's clock.
  wait_limit(instant deadline, std::stop_token stop = {})
      : deadline_{deadline}, stop_{std::move(stop)} {}

  // For the library's own parts:

  instant deadline(instant now) const {
    return timeout_ < instant::max() - now ? now + timeout_ : deadline_;
  }
  const std::stop_token& stop() const { return stop_; }

  /// For a caller that has been elsewhere since it arrived. It goes ahead of others that tell a
  /// later arrival.
  wait_limit& arrived_at(instant time) { return arrived_ = time, *this; }
  instant arrived() const { return arrived_; }

 private:
  /// Holds any deadline, `time_point::max()` too, to the nanosecond.
  using roomy = std::chrono::duration<long double, std::nano>;

  std::chrono::nanoseconds timeout_ = std::chrono::nanoseconds::max();
  instant deadline_ = instant::max();
  instant arrived_;
  std::stop_token stop_;
};

}  // namespace dripgate
