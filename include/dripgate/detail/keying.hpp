// How gates treat keys.
#pragma once

#include <cstdint>

namespace dripgate {

/// What a gate keeps of a key.
struct key_digest {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  bool operator==(const key_digest&) const = default;
};

/// What a gate makes of a key.
enum class key_use : std::uint8_t {
  ignored,   // it has one state
  optional,  // without a key, it is one limit for all callers
  required,  // without a key, it would only seem to keep callers apart
};

}  // namespace dripgate
