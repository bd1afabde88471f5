// The hash under which keys are stored, so that API keys do not lie in Redis or in a file.
#pragma once

#include <array>

#include <dripgate/arguments.hpp>

namespace dripgate::redis {

using sha256_digest = std::array<unsigned char, 32>;

sha256_digest sha256(text_view text);

}  // namespace dripgate::redis
