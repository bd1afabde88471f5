#include <dripgate/http/address.hpp>

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include <dripgate/http/text.hpp>

namespace dripgate::http {
namespace {

constexpr std::array<std::uint8_t, 12> v4_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
constexpr unsigned v4_prefix_bits = 96;

std::optional<address> parse_bare(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos)
    return std::nullopt;
  std::ranges::copy(text, terminated.begin());
  address::bytes value{};
  std::ranges::copy(v4_prefix, value.begin());
  if (inet_pton(AF_INET, terminated.data(), &value[v4_prefix.size()]) == 1 ||
      inet_pton(AF_INET6, terminated.data(), value.data()) == 1) {
    return address{value};
  }
  return std::nullopt;
}

}  // namespace

std::optional<address> address::parse(text_view given) {
  std::string_view text = trimmed(given, " \t\"");
  const std::size_t last_colon = text.rfind(':');
  if (text.starts_with('[')) {
    const std::size_t close = text.find(']');
    if (close == std::string_view::npos) return std::nullopt;
    text = text.substr(1, close - 1);
  } else if (last_colon != std::string_view::npos &&
             text.find('.') < std::min(last_colon, text.find('%'))) {
    text = text.substr(0, last_colon);  // a port, after an address that ends in dotted form
  }
  return parse_bare(text.substr(0, text.find('%')));
}

bool address::is_v4() const {
  return std::equal(v4_prefix.begin(), v4_prefix.end(), bytes_.begin());
}

std::string address::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_v4() ? inet_ntop(AF_INET, &bytes_[v4_prefix.size()], text.data(), text.size())
                 : inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
}

address address::masked(unsigned bits) const {
  address result = *this;
  for (std::uint8_t& byte : result.bytes_) {
    const unsigned kept = std::min(bits, 8U);
    byte &= static_cast<std::uint8_t>(0xFF00U >> kept);
    bits -= kept;
  }
  return result;
}

network::network(text_view text) {
  const std::size_t slash = text.find('/');
  const std::string_view host = trimmed(text.substr(0, slash));
  const std::optional<address> base = parse_bare(host);
  bool valid = base.has_value();
  if (valid && slash != std::string_view::npos) {
    const std::string_view length = trimmed(text.substr(slash + 1));
    const auto [end, error] = std::from_chars(length.data(), length.data() + length.size(), bits_);
    const unsigned implied = host.find(':') == std::string_view::npos ? v4_prefix_bits : 0;
    valid = error == std::errc{} && end == length.data() + length.size() && bits_ <= 128 - implied;
    bits_ += implied;
  }
  if (!valid || !base) {
    throw std::invalid_argument{"\"" + std::string{text} +
                                "\" is not an address or a network such as 10.0.0.0/8"};
  }
  base_ = base->masked(bits_);
}

std::string network::to_string() const {
  return base_.to_string() + '/' + std::to_string(bits_ - (base_.is_v4() ? v4_prefix_bits : 0));
}

}  // namespace dripgate::http
