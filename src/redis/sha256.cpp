#include <dripgate/redis/sha256.hpp>

#include <openssl/evp.h>

#include <stdexcept>

namespace dripgate::redis {

sha256_digest sha256(text_view text) {
  // Fetched once: looking the algorithm up costs more than hashing a key.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  sha256_digest digest{};
  if (EVP_Digest(text.data(), text.size(), digest.data(), nullptr, algorithm, nullptr) != 1) {
    throw std::runtime_error{"OpenSSL cannot compute SHA-256"};
  }
  return digest;
}

}  // namespace dripgate::redis
