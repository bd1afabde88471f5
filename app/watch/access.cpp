#include "watch/access.hpp"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <array>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <dripgate/http/text.hpp>

namespace dripgate::app {
namespace {

/// Any other name could be one that another site has pointed at this machine.
bool names_loopback(std::string_view authority) {
  const std::string_view name = host_name(authority);
  error_code not_an_address;
  const asio::ip::address address =
      asio::ip::make_address(http::trimmed(name, "[]"), not_an_address);
  return not_an_address ? http::equal_ignoring_case(name, "localhost") : address.is_loopback();
}

bool is_same_origin(std::string_view origin, std::string_view host) {
  return http::equal_ignoring_case(origin, fmt::format("http://{}", host)) ||
         http::equal_ignoring_case(origin, fmt::format("https://{}", host));
}

}  // namespace

access_check::access_check(bool on_loopback) {
  if (on_loopback) return;
  std::array<unsigned char, 16> random{};
  if (RAND_bytes(random.data(), random.size()) != 1)
    throw std::runtime_error{"cannot draw a token"};
  token_ = fmt::format("{:02x}", fmt::join(random, ""));
}

std::string_view access_check::objection(const message_head& head,
                                         std::string_view offered_token) const {
  const std::string_view host = head.value_of(field::host);
  for (const header_line& line : head.lines) {
    if (line.known == field::origin && !is_same_origin(line.value, host))
      return "another site's page may not read this";
  }
  if (token_.empty()) return names_loopback(host) ? "" : "open this as localhost or 127.0.0.1";
  const bool matches = offered_token.size() == token_.size() &&
                       CRYPTO_memcmp(offered_token.data(), token_.data(), token_.size()) == 0;
  return matches ? "" : "open the URL that dripgate printed, with its token";
}

}  // namespace dripgate::app
