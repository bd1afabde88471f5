// The hash under which keys are stored, so that API keys do not lie in Redis or in a file.
// Threads: safe from any thread.
#pragma once

#include <array>

#include <dripgate/arguments.hpp>

namespace dripgate::redis {

/// Its 32 bytes.
using sha256_digest = std::array<unsigned char, 32>;

/// The SHA-256 of `text`. Throws std::runtime_error if OpenSSL cannot compute it.
sha256_digest sha256(text_view text);

}  // namespace dripgate::redis
