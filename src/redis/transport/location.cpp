#include "redis/transport/location.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <stdexcept>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/url/parse.hpp>

namespace dripgate::redis::detail {
namespace {

constexpr std::string_view always_verified =
    "the server's certificate is always verified; to trust a self-signed one, save it and write "
    "?server_cert=FILE";

[[noreturn]] void fail(const std::string& reason) {
  throw std::invalid_argument{"bad store URL: " + reason};
}

bool is_number(std::string_view text, unsigned long most) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return !text.empty() && text.size() < 10 && std::ranges::all_of(text, is_digit) &&
         std::stoul(std::string{text}) <= most;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, word) > 0;
}

/// With the names that other clients give them, since people copy a URL from wherever it works.
std::string* text_parameter(const std::string& name, location& place) {
  const std::map<std::string, std::string*> known{
      {"db", &place.for_data.database},
      {"database", &place.for_data.database},
      {"user", &place.for_data.user},
      {"username", &place.for_data.user},
      {"password", &place.for_data.password},
      {"sentinel", &place.sentinel_name},
      {"master_name", &place.sentinel_name},
      {"sentinel_user", &place.for_sentinel.user},
      {"sentinel_password", &place.for_sentinel.password},
      {"ca", &place.files.authorities},
      {"ssl_ca_certs", &place.files.authorities},
      {"server_cert", &place.files.server_certificate},
      {"cert", &place.files.certificate},
      {"ssl_certfile", &place.files.certificate},
      {"key", &place.files.key},
      {"ssl_keyfile", &place.files.key}};
  return known.contains(name) ? known.at(name) : nullptr;
}

/// They tune another client's connections, and say nothing of where the store is.
bool tunes_another_client(std::string_view name) {
  return name.ends_with("timeout") ||
         is_one_of(name, {"protocol", "family", "client_name", "decode_responses", "pool_size",
                          "max_connections", "max_retries", "health_check_interval",
                          "socket_keepalive", "abortconnect"});
}

void read_parameter(const std::string& name, const std::string& value, location& place) {
  const std::string word = boost::to_lower_copy(value);
  const bool is_on = is_one_of(word, {"", "true", "1", "yes", "required", "cert_required"});
  if (std::string* const text = text_parameter(name, place)) {
    *text = value;
  } else if (name == "addr") {
    place.seeds.push_back(node_address::parse(value));
  } else if (name == "shards" && word == "none") {
    place.has_no_shards = true;
  } else if (is_one_of(name, {"ssl", "tls"})) {
    place.tls = place.tls || is_on;
  } else if (is_one_of(name, {"ssl_cert_reqs", "ssl_check_hostname", "skip_verify"})) {
    if (is_on == (name == "skip_verify")) fail(std::string{always_verified});
  } else if (!tunes_another_client(name)) {
    fail(
        "after the ? may come addr, db, shards=none, sentinel, sentinel_user, sentinel_password, "
        "ca, server_cert, cert and key");
  }
}

void read_login(const boost::urls::url_view& url, login& who) {
  const char* const variable = secure_getenv("DRIPGATE_STORE_PASSWORD");
  if (who.user.empty()) who.user = url.user();
  if (who.password.empty()) who.password = url.password();
  if (who.password.empty() && variable != nullptr) who.password = variable;
  // As redis-cli reads redis://WORD@HOST.
  if (who.password.empty() && !url.has_password() && who.user == url.user()) {
    std::swap(who.user, who.password);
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
  const auto& [authorities, server_certificate, certificate, key] = place.files;
  if (!place.tls && !(authorities + server_certificate + certificate + key).empty()) {
    fail("ca, server_cert, cert and key need TLS: write rediss://");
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
  const bool is_socket = is_one_of(scheme, {"unix", "redis+unix", "valkey+unix", "redis+socket"});
  const bool is_tls = is_one_of(scheme, {"rediss", "valkeys", "redis+tls", "redis+ssl"});
  if (parsed && parsed->fragment() == "insecure") fail(std::string{always_verified});
  if ((!is_socket && !is_tls && !is_one_of(scheme, {"redis", "valkey"})) ||
      parsed->has_fragment()) {
    fail(
        "write redis://[USER:PASSWORD@]HOST[:PORT][/DB], rediss://... or unix:///PATH, with "
        "special characters in a password percent-encoded");
  }

  location place;
  place.tls = is_tls;
  if (is_socket) {
    if (!parsed->host().empty())
      fail("a socket's path needs three slashes, as in unix:///run/redis.sock");
    place.seeds.push_back({parsed->path(), ""});
  } else {
    const std::string port = parsed->has_port() ? std::string{parsed->port()} : "6379";
    place.seeds.push_back({parsed->host_address(), port});
    place.for_data.database = parsed->path().substr(parsed->path().empty() ? 0 : 1);
  }
  // Not through `params()`, which reads a plus sign in a password as a space.
  for (const auto parameter : parsed->encoded_params()) {
    read_parameter(boost::to_lower_copy(parameter.key.decode()), parameter.value.decode(), place);
  }
  read_login(*parsed, place.for_data);
  validate(place, is_socket);
  place.shown = scheme + "://" + place.seeds.front().to_string();
  return place;
}

}  // namespace dripgate::redis::detail
