// IP addresses and networks, with one value for each however it is spelled. Plain values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include <dripgate/arguments.hpp>

namespace dripgate::http {

class address {
 public:
  /// IPv6 in network order; IPv4 as ::ffff:a.b.c.d.
  using bytes = std::array<std::uint8_t, 16>;

  address() = default;
  explicit address(const bytes& value) : bytes_{value} {}

  /// Reads what proxies write: with or without a port, brackets, quotes or a zone.
  static std::optional<address> parse(text_view text);

  bool is_v4() const;
  const bytes& to_bytes() const { return bytes_; }
  std::string to_string() const;

  /// With all but the first `bits` of the 128 cleared.
  address masked(unsigned bits) const;

  bool operator==(const address&) const = default;

 private:
  bytes bytes_{};
};

class network {
 public:
  /// Reads "10.0.0.0/8", "2001:db8::/32" or one address. Throws std::invalid_argument.
  network(text_view text);
  template <detail::text Text>
  network(const Text& text) : network{text_view{text}} {}

  bool contains(const address& candidate) const {
    return candidate.is_v4() == base_.is_v4() && candidate.masked(bits_) == base_;
  }

  std::string to_string() const;

 private:
  address base_;
  unsigned bits_ = 128;
};

}  // namespace dripgate::http
