// Turns keys into 64-bit fingerprints, under a secret drawn for each instance. Safe from any
// thread.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace dripgate::detail {

/// Never zero, which marks an empty slot.
using fingerprint = std::uint64_t;

class key_hasher {
 public:
  key_hasher();

  [[gnu::pure]] fingerprint operator()(std::string_view key) const noexcept;
  [[gnu::pure]] fingerprint operator()(std::uint64_t key) const noexcept;

 private:
  using secret = std::array<std::uint32_t, 48>;

  // Separate, so that a number and the text with the same bytes are different keys.
  secret for_text_{};
  secret for_numbers_{};
};

}  // namespace dripgate::detail
