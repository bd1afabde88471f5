// A policy in three words, or none: small enough for a claim, and quick to compare and to hash.
#pragma once

#include <cstddef>
#include <cstdint>

#include <dripgate/policy/any_policy.hpp>

namespace dripgate::detail {

class packed_policy {
 public:
  packed_policy() = default;

  template <pure_policy Kind>
  explicit constexpr packed_policy(const Kind& policy)
      : kind_and_count_{((index_of_kind<Kind> + 1) << count_bits) | policy.count()},
        period_{ticks(policy.period())},
        size_{policy.largest_cost()} {}

  explicit packed_policy(const any_policy& policy)
      : packed_policy{policy.visit([](const auto& kind) { return packed_policy{kind}; })} {}

  explicit operator bool() const { return kind_and_count_ != 0; }
  bool operator==(const packed_policy&) const = default;

  std::size_t kind_index() const { return (kind_and_count_ >> count_bits) - 1; }
  std::uint64_t count() const { return kind_and_count_ % (std::uint64_t{1} << count_bits); }

  /// It must be of this kind.
  template <pure_policy Kind>
  Kind get() const {
    return {unchecked{}, count(), period_, size_};
  }

  template <std::size_t Index = 0>
  any_policy unpack() const {
    if constexpr (Index + 1 < kind_count) {
      if (kind_index() != Index) return unpack<Index + 1>();
    }
    return get<std::variant_alternative_t<Index, any_policy::kinds>>();
  }

 private:
  static constexpr int count_bits = 56;

  std::uint64_t kind_and_count_ = 0;
  std::uint64_t period_ = 0;
  std::uint64_t size_ = 0;
};

}  // namespace dripgate::detail
