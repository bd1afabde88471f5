// The few instructions that differ between processors. DRIPGATE_PORTABLE turns them all off.
#pragma once

#include <cstddef>
#include <cstdint>

namespace dripgate::detail {

inline constexpr std::size_t cache_line = 64;

#if defined(__x86_64__) && !defined(DRIPGATE_PORTABLE)

/// What the kernel calls its clock source when it keeps time by this counter.
inline constexpr const char* counter_name = "tsc";
inline std::uint64_t read_counter() { return __builtin_ia32_rdtsc(); }
inline void finish_earlier_instructions() { asm volatile("lfence" ::: "memory"); }
inline void pause_briefly() { __builtin_ia32_pause(); }

#elif defined(__aarch64__) && !defined(DRIPGATE_PORTABLE)

inline constexpr const char* counter_name = "arch_sys_counter";
inline std::uint64_t read_counter() {
  std::uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}
inline void finish_earlier_instructions() { asm volatile("dsb ld; isb" ::: "memory"); }
inline void pause_briefly() { asm volatile("isb"); }

#else

inline constexpr const char* counter_name = "no counter";
inline std::uint64_t read_counter() { return 0; }
inline void finish_earlier_instructions() {}
inline void pause_briefly() {}

#endif

}  // namespace dripgate::detail
