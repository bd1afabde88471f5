// What stands for a key in the store: the first half of its SHA-256. Safe from any thread.
#pragma once

#include <cstdint>
#include <string_view>

#include <dripgate/detail/keying.hpp>

namespace dripgate::redis::detail {

key_digest digest_of(std::string_view key);
key_digest digest_of(std::uint64_t key);

}  // namespace dripgate::redis::detail
