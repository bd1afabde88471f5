// 128-bit arithmetic, which is what keeps every policy exact.
#pragma once

#include <cstdint>
#include <limits>

#include <dripgate/detail/cpp20.hpp>

namespace dripgate::detail {

__extension__ using wide = unsigned __int128;

inline constexpr std::uint64_t max_uint64 = std::numeric_limits<std::uint64_t>::max();

constexpr std::uint64_t low_half(wide value) { return static_cast<std::uint64_t>(value); }
constexpr std::uint64_t high_half(wide value) { return static_cast<std::uint64_t>(value >> 64); }
constexpr wide join_halves(std::uint64_t high, std::uint64_t low) { return wide{high} << 64 | low; }

constexpr wide times(std::uint64_t left, std::uint64_t right) { return wide{left} * right; }

/// `left - right`, or zero where that would be negative.
template <class Unsigned>
constexpr Unsigned excess(Unsigned left, Unsigned right) {
  return left > right ? left - right : 0;
}

/// Zero over anything, even zero, is zero.
constexpr wide divide_up(wide dividend, std::uint64_t divisor) {
  return dividend == 0 ? 0 : ((dividend - 1) / divisor) + 1;
}

/// A `wide` that needs only 8-byte alignment, so a table slot has no padding.
class packed_wide {
 public:
  constexpr packed_wide(wide value = 0) : low_{low_half(value)}, high_{high_half(value)} {}
  constexpr wide get() const { return join_halves(high_, low_); }

 private:
  std::uint64_t low_;
  std::uint64_t high_;
};

}  // namespace dripgate::detail
