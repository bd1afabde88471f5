#include <dripgate/detail/key_hasher.hpp>

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

// Compiled in, so that programs need not link xxHash and the length 8 folds to a few instructions.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace dripgate::detail {

key_hasher::key_hasher() {
  for (secret* const each : {&for_text_, &for_numbers_}) {
    if (getentropy(each->data(), sizeof(secret)) != 0) {
      throw std::system_error{errno, std::system_category(),
                              "cannot draw a secret for key hashing"};
    }
  }
}

[[gnu::flatten]] fingerprint key_hasher::operator()(std::string_view key) const noexcept {
  return std::max<fingerprint>(
      XXH3_64bits_withSecret(key.data(), key.size(), for_text_.data(), sizeof(secret)), 1);
}

[[gnu::flatten]] fingerprint key_hasher::operator()(std::uint64_t key) const noexcept {
  return std::max<fingerprint>(
      XXH3_64bits_withSecret(&key, sizeof key, for_numbers_.data(), sizeof(secret)), 1);
}

}  // namespace dripgate::detail
