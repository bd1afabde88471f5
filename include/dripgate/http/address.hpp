// IP addresses and networks, with one value for each however it is spelled.
// Threads: plain values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include <dripgate/arguments.hpp>

namespace dripgate::http {

/// An IPv4 or IPv6 address.
class address {
 public:
  /// IPv6 in network order; IPv4 as ::ffff:a.b.c.d.
  using bytes = std::array<std::uint8_t, 16>;

  /// The address `::`, or the one with these bytes.
  address() = default;
  explicit address(const bytes& value) : bytes_{value} {}

  /// Reads what proxies write: with or without a port, brackets, quotes or a zone. Gives
  /// nothing for other text.
  static std::optional<address> parse(text_view given);

  /// Its family, its bytes, and its usual spelling.
  bool is_v4() const;
  const bytes& to_bytes() const { return bytes_; }
  std::string to_string() const;

  /// With all but the first `bits` of the 128 cleared.
  address masked(unsigned bits) const;

  /// Whether they are the same address.
  bool operator==(const address&) const = default;

 private:
  bytes bytes_{};
};

/// A range of addresses with a common prefix.
class network {
 public:
  /// Reads "10.0.0.0/8", "2001:db8::/32" or one address. Throws std::invalid_argument for other
  /// text.
  network(text_view text);
  template <detail::text Text>
  network(const Text& text) : network{text_view{text}} {}

  /// Whether `candidate` lies in it. An IPv4 address lies only in IPv4 networks.
  bool contains(const address& candidate) const {
    return candidate.is_v4() == base_.is_v4() && candidate.masked(bits_) == base_;
  }

  /// Such as "10.0.0.0/8".
  std::string to_string() const;

 private:
  address base_;
  unsigned bits_ = 128;
};

}  // namespace dripgate::http
