#include <dripgate/http/keys.hpp>

#include <algorithm>

#include <dripgate/http/text.hpp>

namespace dripgate::http {
namespace {

// Neither can start a header's value, so no value spells an address's key.
constexpr char v4_mark = '\n';
constexpr char v6_mark = '\r';

/// NAT64 (RFC 6052) and 6to4 (RFC 3056) addresses stand for the IPv4 address inside them.
const std::uint8_t* v4_inside(const address& client) {
  static const network nat64{"64:ff9b::/96"};
  static const network six_to_four{"2002::/16"};
  if (client.is_v4() || nat64.contains(client)) return &client.to_bytes()[12];
  return six_to_four.contains(client) ? &client.to_bytes()[2] : nullptr;
}

}  // namespace

bool by_address::trusts(const address& candidate) const {
  return std::ranges::any_of(trusted_proxies,
                             [&](const network& proxies) { return proxies.contains(candidate); });
}

address by_address::client(const request_view& request) const {
  address nearest = request.peer();
  if (!trusts(nearest)) return nearest;
  const std::vector<std::string_view> lines = request.header_lines("X-Forwarded-For");
  for (std::size_t i = lines.size(); i-- > 0;) {
    for (std::string_view line = lines[i]; !line.empty();) {
      const std::size_t comma = line.rfind(',');
      const std::string_view entry =
          trimmed(line.substr(comma == std::string_view::npos ? 0 : comma + 1));
      line = line.substr(0, comma == std::string_view::npos ? 0 : comma);
      if (entry.empty()) continue;
      const std::optional<address> forwarded = address::parse(entry);
      if (!forwarded) return nearest;
      nearest = *forwarded;
      if (!trusts(nearest)) return nearest;
    }
  }
  return nearest;
}

std::string by_address::key_of(const address& client) const {
  if (const std::uint8_t* const v4 = v4_inside(client)) {
    return std::string{v4_mark}.append(v4, v4 + 4);
  }
  const address::bytes prefix = client.masked(ipv6_prefix).to_bytes();
  return std::string{v6_mark}.append(prefix.begin(),
                                     prefix.begin() + ((std::min(ipv6_prefix, 128U) + 7) / 8));
}

std::string_view by_header::value(const request_view& request) const {
  const std::vector<std::string_view> lines = request.header_lines(name);
  if (lines.size() > 1) throw bad_request{"the " + name + " header may be sent only once"};
  if (!lines.empty()) return trimmed(lines.front(), " \t\r\n");
  check_name();
  return {};
}

void by_header::check_name() const {
  if (!name.empty() && name.find_first_of(": \t\r\n") == std::string::npos) return;
  throw std::invalid_argument{
      "by_header needs a header's bare name, as in by_header{\"X-Api-Key\"}"};
}

std::string by_header::operator()(const request_view& request) const {
  const std::string_view key = value(request);
  return key.empty() ? otherwise(request) : std::string{key};
}

}  // namespace dripgate::http
