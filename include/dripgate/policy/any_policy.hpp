// A policy whose kind is chosen at run time, and policies as text.
// Threads: plain values.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <dripgate/policy/calendar_quota.hpp>
#include <dripgate/policy/fixed_window.hpp>
#include <dripgate/policy/in_flight.hpp>
#include <dripgate/policy/sliding_log.hpp>
#include <dripgate/policy/sliding_window.hpp>
#include <dripgate/policy/token_bucket.hpp>

namespace dripgate {

/// How a policy was written, where that matters to whoever applies it.
struct policy_spelling {
  bool counts_bytes = false;  // as in 10MB/s
  bool burst_typed = false;   // as opposed to the default of 1
};

/// Holds one of the kinds. A limiter that is made from it can change kind while it runs.
class any_policy {
 public:
  /// The kinds.
  using kinds = std::variant<token_bucket, sliding_log, fixed_window, sliding_window,
                             calendar_quota, in_flight>;

  /// From a policy of any kind.
  template <pure_policy Policy>
    requires std::constructible_from<kinds, Policy>
  any_policy(const Policy& policy, policy_spelling spelling = {})
      : kind_{policy}, spelling_{spelling} {}

  /// Calls `visitor` with the policy as its own type.
  template <class Visitor>
  decltype(auto) visit(Visitor&& visitor) const {
    return std::visit(std::forward<Visitor>(visitor), kind_);
  }

  /// The policy if it is of this kind, else null.
  template <pure_policy Policy>
  const Policy* get_if() const {
    return std::get_if<Policy>(&kind_);
  }

  /// The kind: its position in `kinds`, and its name, such as "sliding-log".
  std::size_t kind_index() const { return kind_.index(); }
  std::string_view name() const;

  /// As for a token bucket.
  std::uint64_t count() const;
  std::chrono::nanoseconds period() const;
  std::uint64_t largest_cost() const;
  bool is_unlimited() const { return period().count() == 0; }

  /// Whether it is `in_flight`, as opposed to a rate.
  bool counts_places() const { return std::holds_alternative<in_flight>(kind_); }

  /// Its `policy_spelling`.
  bool counts_bytes() const { return spelling_.counts_bytes; }
  bool burst_typed() const { return spelling_.burst_typed; }

  /// Equal policies make the same decisions, however they were spelled.
  friend bool operator==(const any_policy& left, const any_policy& right) {
    return left.kind_ == right.kind_;
  }

 private:
  kinds kind_;
  policy_spelling spelling_;
};

/// Text that `parse_policy` reads back as the same policy, such as "10/s burst 20".
std::string to_string(const any_policy& policy);
std::ostream& operator<<(std::ostream& out, const any_policy& policy);

/// What the policy allows, in words: "one every 600 ms; add `burst 20` to allow several at once".
std::string describe(const any_policy& policy);

/// The same policy, with a burst of `span`'s worth if it is a rate in bytes that was typed without
/// one. Otherwise such a rate passes a byte at a time.
any_policy with_burst_for_bytes(const any_policy& policy, time_span span);

/// What a limiter can be made from: one of the kinds, or `any_policy` for all of them.
template <class Policy>
concept policy_or_any = std::constructible_from<any_policy, Policy>;

namespace detail {

/// `std::variant<Holder<Kind>...>` over each kind that `Policy` can be.
template <template <class> class Holder, class Policy>
struct per_kind {
  using type = std::variant<Holder<Policy>>;
};
template <template <class> class Holder, class... Kinds>
struct per_kind<Holder, std::variant<Kinds...>> {
  using type = std::variant<Holder<Kinds>...>;
};
template <template <class> class Holder>
struct per_kind<Holder, any_policy> : per_kind<Holder, any_policy::kinds> {};

inline constexpr std::size_t kind_count = std::variant_size_v<any_policy::kinds>;

/// The position of `Kind` in `any_policy::kinds`.
template <pure_policy Kind>
inline constexpr std::size_t index_of_kind = any_policy::kinds{Kind{unchecked{}, 0, 0, 0}}.index();

template <class Visitor, policy_or_any Policy>
decltype(auto) visit_kind(const Policy& policy, Visitor&& visitor) {
  if constexpr (std::same_as<Policy, any_policy>) {
    return policy.visit(std::forward<Visitor>(visitor));
  } else {
    return std::forward<Visitor>(visitor)(policy);
  }
}

/// The kind for which a call is compiled inline.
template <policy_or_any Policy>
using usual_kind = std::conditional_t<std::same_as<Policy, any_policy>, token_bucket, Policy>;

template <pure_policy Kind>
const Kind* as_kind(const Kind& policy) {
  return &policy;
}
template <pure_policy Kind>
const Kind* as_kind(const any_policy& policy) {
  return policy.get_if<Kind>();
}

[[noreturn]] void throw_wrong_kind(std::string_view expected, const any_policy& given);

template <policy_or_any Policy>
Policy policy_cast(const any_policy& policy) {
  if constexpr (std::same_as<Policy, any_policy>) {
    return policy;
  } else {
    const auto* const typed = policy.get_if<Policy>();
    if (typed == nullptr) throw_wrong_kind(Policy::name, policy);
    return *typed;
  }
}

}  // namespace detail
}  // namespace dripgate
