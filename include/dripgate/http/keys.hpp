// From a request to the key that it counts under. It knows no framework.
// Threads: safe from any thread, while no one changes them.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <dripgate/http/address.hpp>

namespace dripgate::http {

/// What choosing a key needs to know of a request. Each adapter supplies one.
class request_view {
 public:
  /// The address at the other end of the connection.
  virtual address peer() const = 0;

  /// The value of each line of this header, in order.
  virtual std::vector<std::string_view> header_lines(std::string_view name) const = 0;

  /// The method, and the path with its query.
  virtual std::string_view method() const = 0;
  virtual std::string_view target() const = 0;

 protected:
  request_view() = default;
  request_view(const request_view&) = default;
  request_view& operator=(const request_view&) = default;
  ~request_view() = default;
};

/// Thrown by whatever chooses a key, to have the request answered with 400.
class bad_request : public std::runtime_error {
 public:
  /// From a message, which becomes the body of the answer.
  using std::runtime_error::runtime_error;
};

/// Keys a request by its client's address: an IPv4 address, or an IPv6 network.
struct by_address {
  /// Only these peers are believed about `X-Forwarded-For`.
  std::vector<network> trusted_proxies{};

  /// One IPv6 customer commonly holds a /56, and may use any address in it.
  unsigned ipv6_prefix = 56;

  /// Whether `candidate` is one of the trusted proxies.
  bool trusts(const address& candidate) const;

  /// The peer or, behind trusted proxies, the rightmost forwarded address that is not one. At a
  /// malformed entry the search stops, and the proxy that passed it on counts as the client.
  address client(const request_view& request) const;

  /// The key of a client, or of a request's client. It is bytes, and not for display.
  std::string key_of(const address& client) const;
  std::string operator()(const request_view& request) const { return key_of(client(request)); }
};

/// Keys a request by a header. Without it the request counts by address; with two it gets 400.
/// Anyone can invent a value, so authenticate first or add a limit by address.
struct by_header {
  std::string name;        // of the header, in any letter case
  by_address otherwise{};  // for a request without it

  /// The header's value, or nothing. Throws `bad_request` if it is repeated, and
  /// std::invalid_argument if `name` is empty or has a colon or a space.
  std::string_view value(const request_view& request) const;

  /// The key of a request. Throws like `value`.
  std::string operator()(const request_view& request) const;

  // For the library's own parts:

  void check_name() const;
};

}  // namespace dripgate::http
