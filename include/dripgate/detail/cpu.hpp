// The few instructions that differ between processors. None of them needs a compiler flag, so a
// program and the library cannot disagree about them.
#pragma once

#include <cstddef>
#include <cstdint>

#include <dripgate/detail/wide.hpp>

namespace dripgate::detail {

inline constexpr std::size_t cache_line = 64;

/// Whether to use `read_counter` and `compare_and_swap`. False on other processors than those
/// below, and in a library that was built with DRIPGATE_PORTABLE.
bool is_tuned_for_cpu() noexcept;

#if defined(__x86_64__)

/// What the kernel calls its clock source when it keeps time by this counter.
inline constexpr const char* counter_name = "tsc";
inline std::uint64_t read_counter() { return __builtin_ia32_rdtsc(); }
inline void finish_earlier_instructions() { asm volatile("lfence" ::: "memory"); }
inline void pause_briefly() { __builtin_ia32_pause(); }

/// Spelled out, since the compilers' builtin needs -mcx16.
inline bool compare_and_swap(wide& target, wide expected, wide desired) {
  // NOLINTBEGIN(misc-const-correctness): the instruction writes them
  std::uint64_t low = low_half(expected);
  std::uint64_t high = high_half(expected);
  bool swapped = false;
  // NOLINTEND(misc-const-correctness)
  asm volatile("lock cmpxchg16b %1"
               : "=@ccz"(swapped), "+m"(target), "+a"(low), "+d"(high)
               : "b"(low_half(desired)), "c"(high_half(desired))
               : "memory");
  return swapped;
}

#elif defined(__aarch64__)

inline constexpr const char* counter_name = "arch_sys_counter";
inline std::uint64_t read_counter() {
  std::uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}
inline void finish_earlier_instructions() { asm volatile("dsb ld; isb" ::: "memory"); }
inline void pause_briefly() { asm volatile("isb"); }

inline bool compare_and_swap(wide& target, wide expected, wide desired) {
  return __sync_bool_compare_and_swap(&target, expected, desired);
}

#else

inline constexpr const char* counter_name = nullptr;
inline std::uint64_t read_counter() { __builtin_trap(); }
inline void finish_earlier_instructions() {}
inline void pause_briefly() {}
inline bool compare_and_swap(wide&, wide, wide) { __builtin_trap(); }

#endif

}  // namespace dripgate::detail
