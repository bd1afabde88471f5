// A 128-bit word with compare-and-swap: one instruction where the processor has it, else a lock.
#pragma once

#include <bit>
#include <cstdint>
#include <mutex>

#include <dripgate/detail/spin_lock.hpp>
#include <dripgate/detail/wide.hpp>

namespace dripgate::detail {

#if defined(__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16) && !defined(DRIPGATE_PORTABLE)

/// It is read in halves, because a whole load is a write on many processors. A reader that sees
/// the same high half before and after the low one has read one value.
class atomic_word {
 public:
  static constexpr bool is_lock_free = true;

  std::uint64_t high() const { return half(std::endian::native == std::endian::little ? 1 : 0); }
  std::uint64_t low() const { return half(std::endian::native == std::endian::little ? 0 : 1); }

  bool compare_and_swap(wide expected, wide desired) {
    return __sync_bool_compare_and_swap(&value_, expected, desired);
  }

 private:
  using aliasing_half [[gnu::may_alias]] = std::uint64_t;

  std::uint64_t half(int index) const {
    return __atomic_load_n(reinterpret_cast<const aliasing_half*>(&value_) + index,
                           __ATOMIC_ACQUIRE);
  }

  alignas(16) wide value_ = 0;
};

#else

class atomic_word {
 public:
  static constexpr bool is_lock_free = false;

  std::uint64_t high() const { return high_half(load()); }
  std::uint64_t low() const { return low_half(load()); }

  bool compare_and_swap(wide expected, wide desired) {
    const std::lock_guard hold{lock_};
    if (value_ != expected) return false;
    value_ = desired;
    return true;
  }

 private:
  wide load() const {
    const std::lock_guard hold{lock_};
    return value_;
  }

  wide value_ = 0;
  mutable spin_lock lock_;
};

#endif

}  // namespace dripgate::detail
