#include "config/endpoint.hpp"

#include <charconv>

#include <dripgate/http/text.hpp>

#include "usage_error.hpp"

namespace dripgate::app {

boost::asio::ip::tcp::endpoint parse_endpoint(std::string_view text) {
  text = http::trimmed(text);
  const std::size_t colon = text.rfind(':');
  const std::string_view digits = text.substr(colon == std::string_view::npos ? 0 : colon + 1);
  std::string_view host =
      http::trimmed(text.substr(0, colon == std::string_view::npos ? 0 : colon), "[]");
  if (host.empty() || http::equal_ignoring_case(host, "localhost")) host = "127.0.0.1";

  std::uint16_t port = 0;
  const auto [end, bad_port] = std::from_chars(digits.begin(), digits.end(), port);
  boost::system::error_code bad_host;
  const auto address = boost::asio::ip::make_address(host, bad_host);
  if (bad_port != std::errc{} || end != digits.end() || bad_host) {
    reject("{:?} is not an address and a port, such as 127.0.0.1:8080, 0.0.0.0:80 or [::1]:8080",
           text);
  }
  return {address, port};
}

}  // namespace dripgate::app
