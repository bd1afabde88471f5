// Timing that dripgate and its C++ peers share. Each result is a line: a name, a tab, a number.
#pragma once

#include <chrono>
#include <cstddef>
#include <ctime>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <string>
#include <thread>

namespace bench {

using clock = std::chrono::steady_clock;

inline void report(const std::string& name, double value) {
  std::cout << name << '\t' << std::setprecision(12) << value << '\n';
}

inline void keep(bool value) { asm volatile("" : : "r"(value)); }

inline double seconds_since(clock::time_point start) {
  return std::chrono::duration<double>{clock::now() - start}.count();
}

inline double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// Nanoseconds for each `call(i)`.
template <class Call>
[[gnu::noinline]] double time_each(std::size_t calls, Call call, std::size_t first = 0) {
  const clock::time_point start = clock::now();
  for (std::size_t i = first; i < first + calls; ++i) keep(static_cast<bool>(call(i)));
  return seconds_since(start) * 1e9 / static_cast<double>(calls);
}

/// The same for two threads that share the calls: the wall time, over the number of calls.
template <class Call>
double time_each_on_two_threads(std::size_t calls, Call call) {
  const clock::time_point start = clock::now();
  std::thread other{[&] { time_each(calls / 2, call, calls / 2); }};
  time_each(calls / 2, call);
  other.join();
  return seconds_since(start) * 1e9 / static_cast<double>(calls);
}

inline double resident_bytes() {
  double pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  return pages * 4096;
}

}  // namespace bench
