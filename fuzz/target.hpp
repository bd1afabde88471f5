// Each fuzz target defines `fuzz`. Rejecting the input with std::invalid_argument is fine; any
// other exception, a failed `require` or a sanitizer's report is a fault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

void fuzz(std::string_view input);

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error{what};
}

// NOLINTNEXTLINE(misc-definitions-in-headers,readability-identifier-naming): one file includes it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const std::invalid_argument&) {
  return 0;
}
