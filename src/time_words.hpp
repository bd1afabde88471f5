// Lengths of time as people read them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace dripgate::detail {

struct named_unit {
  std::uint64_t size;
  std::string_view name;
};

/// In nanoseconds, the largest first.
inline constexpr std::array<named_unit, 7> time_units{{{86'400'000'000'000, "day"},
                                                       {3'600'000'000'000, "h"},
                                                       {60'000'000'000, "min"},
                                                       {1'000'000'000, "s"},
                                                       {1'000'000, "ms"},
                                                       {1'000, "us"},
                                                       {1, "ns"}}};

/// To four digits, in the largest unit that gives at least one.
std::string time_in_words(double nanoseconds);

}  // namespace dripgate::detail
