#include "location.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <stdexcept>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/url/parse.hpp>

namespace dripgate::redis::detail {
namespace {

[[noreturn]] void fail(const std::string& reason) {
  throw std::invalid_argument{"bad store URL: " + reason};
}

bool is_number(std::string_view text, unsigned long most) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return !text.empty() && text.size() < 10 && std::ranges::all_of(text, is_digit) &&
         std::stoul(std::string{text}) <= most;
}

void read_parameters(const boost::urls::url_view& url, location& place) {
  const std::map<std::string, std::string*> known{
      {"db", &place.for_data.database},
      {"sentinel", &place.sentinel_name},
      {"sentinel_user", &place.for_sentinel.user},
      {"sentinel_password", &place.for_sentinel.password},
      {"ca", &place.ca_file},
      {"cert", &place.certificate_file},
      {"key", &place.key_file}};
  // Not through `params()`, which reads a plus sign in a password as a space.
  for (const auto parameter : url.encoded_params()) {
    const std::string name = boost::to_lower_copy(parameter.key.decode());
    const std::string value = parameter.value.decode();
    if (name == "addr") {
      place.seeds.push_back(node_address::parse(value));
    } else if (known.contains(name)) {
      *known.at(name) = value;
    } else {
      fail(
          "after the ? may come only addr, db, sentinel, sentinel_user, sentinel_password, ca, "
          "cert and key");
    }
  }
}

void validate(const location& place, bool is_socket) {
  for (const node_address& seed : place.seeds) {
    if (seed.host.empty()) fail(is_socket ? "it has no path" : "it has no host");
    if (!is_socket && !is_number(seed.port, 65'535)) fail("a port must be a number up to 65535");
  }
  const std::string& database = place.for_data.database;
  if (!database.empty() && !is_number(database, 1'000'000)) {
    fail("the database must be a number, as in redis://host/0");
  }
  if (!place.tls && !(place.ca_file + place.certificate_file + place.key_file).empty()) {
    fail("ca, cert and key need TLS: write rediss://");
  }
}

}  // namespace

node_address node_address::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {std::string{text}, "6379"};
  std::string host{text.substr(0, colon)};
  boost::trim_if(host, [](char c) { return c == '[' || c == ']'; });
  return {host, std::string{text.substr(colon + 1)}};
}

location location::parse(std::string_view url) {
  const std::string text = boost::trim_copy(std::string{url});
  const auto parsed = boost::urls::parse_uri(text);
  const std::string scheme = parsed ? boost::to_lower_copy(std::string{parsed->scheme()}) : "";
  const bool is_socket = scheme == "unix";
  if ((!is_socket && scheme != "redis" && scheme != "rediss") || parsed->has_fragment()) {
    fail(
        "write redis://[USER:PASSWORD@]HOST[:PORT][/DB], rediss://... or unix:///PATH, with "
        "special characters in a password percent-encoded");
  }

  location place;
  place.tls = scheme == "rediss";
  place.for_data = {.user = parsed->user(), .password = parsed->password()};
  if (is_socket) {
    if (!parsed->host().empty())
      fail("a socket's path needs three slashes, as in unix:///run/redis.sock");
    place.seeds.push_back({parsed->path(), ""});
  } else {
    const std::string port = parsed->has_port() ? std::string{parsed->port()} : "6379";
    place.seeds.push_back({parsed->host_address(), port});
    place.for_data.database = parsed->path().substr(parsed->path().empty() ? 0 : 1);
  }
  read_parameters(*parsed, place);
  validate(place, is_socket);

  const char* const from_environment = secure_getenv("DRIPGATE_STORE_PASSWORD");
  if (place.for_data.password.empty() && from_environment != nullptr) {
    place.for_data.password = from_environment;
  }
  place.shown = scheme + "://" + place.seeds.front().to_string();
  return place;
}

}  // namespace dripgate::redis::detail
