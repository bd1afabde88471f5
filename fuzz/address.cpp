#include <string>

#include "serve/request.hpp"
#include "target.hpp"

namespace http = dripgate::http;

void fuzz(std::string_view input) {
  static const http::by_address keys{.trusted_proxies = {"10.0.0.0/8"}};
  const auto client_of = [](const std::string& forwarded) {
    const dripgate::app::message_head head{
        .lines = {{dripgate::app::field::unknown, "X-Forwarded-For", forwarded}}};
    return keys.client(dripgate::app::request{head, http::address::parse("10.0.0.1").value()});
  };
  const http::address client = client_of(std::string{input});
  require(http::address::parse(client.to_string()) == client, "a printed address reads as another");
  require(client_of(std::string{input} + ", 192.0.2.7").to_string() == "192.0.2.7",
          "a client's own text changed its address");
  require(!keys.key_of(client).empty(), "an address has no key");

  const http::network typed{input};
  require(http::network{std::string_view{typed.to_string()}}.to_string() == typed.to_string(),
          "a printed network reads as another");
}
