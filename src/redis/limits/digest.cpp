#include "redis/limits/digest.hpp"

#include <array>
#include <charconv>
#include <cstring>
#include <functional>
#include <optional>

#include <dripgate/redis/sha256.hpp>

namespace dripgate::redis::detail {
namespace {

key_digest computed(std::string_view key) {
  std::array<std::uint64_t, 2> first_half{};
  std::memcpy(first_half.data(), sha256(key).data(), sizeof first_half);
  return {first_half[0], first_half[1]};
}

struct known_digest {
  key_digest digest;
  std::optional<std::uint8_t> length;
  std::array<char, 110> key{};
};

}  // namespace

/// SHA-256 takes several times as long as a decision from a lease, so each thread keeps a few.
key_digest digest_of(std::string_view key) {
  static constinit thread_local std::array<known_digest, 64> recent{};
  if (key.size() > sizeof known_digest::key) return computed(key);
  known_digest& known = recent[std::hash<std::string_view>{}(key) % recent.size()];
  if (known.length != key.size() || std::string_view{known.key.data(), key.size()} != key) {
    known.digest = computed(key);
    known.length = static_cast<std::uint8_t>(key.copy(known.key.data(), key.size()));
  }
  return known.digest;
}

/// No UTF-8 text starts with the byte that marks a number.
key_digest digest_of(std::uint64_t key) {
  std::array<char, 21> text{'\xFF'};
  return digest_of({text.data(), std::to_chars(&text[1], text.data() + text.size(), key).ptr});
}

}  // namespace dripgate::redis::detail
