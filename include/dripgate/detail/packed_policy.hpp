// A policy in 18 bytes, or none: small enough for a claim, and quick to compare and to hash.
#pragma once

#include <cstddef>
#include <cstdint>

#include <dripgate/policy/any_policy.hpp>

namespace dripgate::detail {

class [[gnu::packed]] packed_policy {
 public:
  packed_policy() = default;

  template <pure_policy Kind>
  explicit constexpr packed_policy(const Kind& policy)
      : kind_and_period_{((index_of_kind<Kind> + 1) << period_bits) | ticks(policy.period())},
        size_and_count_{(policy.largest_cost() << count_bits) | policy.count()},
        top_of_size_{static_cast<std::uint16_t>(policy.largest_cost() >> (64 - count_bits))} {}

  explicit packed_policy(const any_policy& policy)
      : packed_policy{policy.visit([](const auto& kind) { return packed_policy{kind}; })} {}

  explicit operator bool() const { return kind_and_period_ != 0; }
  bool operator==(const packed_policy& other) const {
    return kind_and_period_ == other.kind_and_period_ && size_and_count_ == other.size_and_count_ &&
           top_of_size_ == other.top_of_size_;
  }

  std::size_t kind_index() const { return (kind_and_period_ >> period_bits) - 1; }
  std::uint64_t count() const { return size_and_count_ % (std::uint64_t{1} << count_bits); }

  /// It must be of this kind.
  template <pure_policy Kind>
  Kind get() const {
    const std::uint64_t period = kind_and_period_ % (std::uint64_t{1} << period_bits);
    const std::uint64_t size =
        (std::uint64_t{top_of_size_} << (64 - count_bits)) | (size_and_count_ >> count_bits);
    return {unchecked{}, count(), period, period == 0 ? max_uint64 : size};
  }

  template <std::size_t Index = 0>
  any_policy unpack() const {
    if constexpr (Index + 1 < kind_count) {
      if (kind_index() != Index) return unpack<Index + 1>();
    }
    return get<std::variant_alternative_t<Index, any_policy::kinds>>();
  }

 private:
  static constexpr int period_bits = 56;
  static constexpr int count_bits = 40;

  std::uint64_t kind_and_period_ = 0;
  std::uint64_t size_and_count_ = 0;
  std::uint16_t top_of_size_ = 0;
};

}  // namespace dripgate::detail
