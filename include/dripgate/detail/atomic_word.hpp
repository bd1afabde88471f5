// A 128-bit word with compare-and-swap. Write it only where `is_tuned_for_cpu()`.
#pragma once

#include <bit>
#include <cstdint>

#include <dripgate/detail/cpu.hpp>
#include <dripgate/detail/wide.hpp>

namespace dripgate::detail {

/// It is read in halves, because a whole load is a write on many processors. A reader that sees
/// the same high half before and after the low one has read one value.
class atomic_word {
 public:
  std::uint64_t high() const { return half(std::endian::native == std::endian::little ? 1 : 0); }
  std::uint64_t low() const { return half(std::endian::native == std::endian::little ? 0 : 1); }

  bool compare_and_swap(wide expected, wide desired) {
    return detail::compare_and_swap(value_, expected, desired);
  }

 private:
  using aliasing_half [[gnu::may_alias]] = std::uint64_t;

  std::uint64_t half(int index) const {
    return __atomic_load_n(reinterpret_cast<const aliasing_half*>(&value_) + index,
                           __ATOMIC_ACQUIRE);
  }

  alignas(16) wide value_ = 0;
};

}  // namespace dripgate::detail
