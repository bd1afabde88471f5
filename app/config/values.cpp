#include "config/values.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/beast/http/verb.hpp>
#include <boost/url/parse.hpp>

#include <dripgate/http/text.hpp>
#include <dripgate/policy/parse_policy.hpp>
#include <dripgate/spelling.hpp>

#include "config/endpoint.hpp"
#include "usage_error.hpp"

namespace dripgate::app {
namespace {

constexpr std::size_t longest_name = 64;

std::string tidy(std::string_view text) {
  return boost::to_lower_copy(std::string{http::trimmed(text)});
}

bool has_only(std::string_view text, std::string_view signs) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || signs.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

}  // namespace

std::string read_choice(std::string_view text, std::initializer_list<std::string_view> choices) {
  std::string word = tidy(text);
  if (std::ranges::count(choices, word) == 0)
    reject("{:?} is unknown; {}", text, suggestion(text, choices));
  return word;
}

std::string read_endpoint(std::string_view text) {
  parse_endpoint(text);
  return std::string{text};
}

upstream_settings read_upstream(std::string_view text) {
  const std::string typed = tidy(text);
  const auto url = boost::urls::parse_uri(typed);
  const bool tls = url && url->scheme() == "https";
  if (!url || (!tls && url->scheme() != "http") || url->host().empty() ||
      (url->has_port() && url->port_number() == 0)) {
    reject("the upstream must be a URL such as http://127.0.0.1:3000 or https://api.example.com");
  }
  if (url->has_userinfo() || url->path().size() > 1 || url->has_query() || url->has_fragment()) {
    reject("the upstream's URL takes only a host and a port, since requests pass on unchanged");
  }
  const std::string usual_port = tls ? "443" : "80";
  return {tls, url->host_address(), url->has_port() ? std::string{url->port()} : usual_port,
          std::string{url->encoded_host_and_port()}};
}

std::uint64_t read_number(std::string_view text, std::uint64_t least, std::uint64_t most) {
  text = http::trimmed(text);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || number < least || number > most) {
    reject("{:?} is not a whole number from {} to {}", text, least, most);
  }
  return number;
}

key_source read_key_source(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || tidy(text.substr(0, colon)) != "header") {
    const std::string_view name = http::trimmed(text.substr(colon + 1));  // all, without a colon
    if (name.find('-') != std::string_view::npos && has_only(name, "-")) {
      reject("{:?} is unknown; did you mean header:{}?", text, name);
    }
    const bool by_ip = read_choice(text, {"global", "ip", "header:NAME"}) == "ip";
    return {by_ip ? key_source::kind::ip : key_source::kind::global, {}};
  }
  const std::string_view name = http::trimmed(text.substr(colon + 1));
  if (!has_only(name, "!#$%&'*+-.^_`|~"))
    reject("{:?} is not a header's name, as in header:X-Api-Key", name);
  return {key_source::kind::header, std::string{name}};
}

any_policy read_request_limit(std::string_view text) {
  any_policy limit = parse_policy(text);
  if (limit.counts_bytes()) reject("serve counts requests, not bytes: write, for example, 100/s");
  if (limit.counts_places()) reject("serve takes a rate, such as 100/s, and no limit in flight");
  return limit;
}

std::string read_name(std::string_view text) {
  text = http::trimmed(text);
  if (!has_only(text, "-_. ") || text.size() > longest_name) {
    reject(
        "a name goes into HTTP headers, so it is 1 to {} ASCII letters, digits, spaces, dots, "
        "hyphens and underscores",
        longest_name);
  }
  return std::string{text};
}

std::string read_path(std::string_view text) {
  text = http::trimmed(text);
  if (!text.starts_with('/')) reject("a path starts with a slash: write \"/{}\"", text);
  if (text.find_first_of("*?#{") != std::string_view::npos ||
      text.find("/:") != std::string_view::npos || text.find("/..") != std::string_view::npos) {
    reject(R"(a path has no pattern, query or ".."; "/api" already covers everything below it)");
  }
  return std::string{text};
}

std::string read_method(std::string_view text) {
  std::string method = boost::to_upper_copy(tidy(text));
  if (boost::beast::http::string_to_verb(method) == boost::beast::http::verb::unknown &&
      method != "QUERY") {
    constexpr auto usual =
        std::to_array<std::string_view>({"GET", "POST", "PUT", "PATCH", "DELETE"});
    reject("{:?} is not one HTTP method; {}", text, suggestion(text, usual));
  }
  return method;
}

std::string read_host(std::string_view text) {
  std::string host = tidy(text);
  if (host.ends_with('.')) host.pop_back();
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  if (!is_ipv6 && !has_only(std::string_view{host}.substr(host.starts_with("*.") ? 2 : 0), "-_.")) {
    reject("{:?} is not a host such as api.example.com or *.example.com, without a port", text);
  }
  return host;
}

redis::sha256_digest read_sha256(std::string_view text) {
  const std::string digits = tidy(text);
  redis::sha256_digest digest{};
  if (digits.size() != 2 * digest.size() ||
      digits.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    reject("a SHA-256 is 64 hexadecimal digits, as `printf %s KEY | sha256sum` prints");
  }
  boost::algorithm::unhex(digits, digest.begin());
  return digest;
}

nanoseconds read_timeout(std::string_view text) {
  const nanoseconds timeout = parse_duration(text);
  if (timeout == 0s) reject("a timeout must be above zero");
  return timeout;
}

nanoseconds read_lease(std::string_view text) {
  if (http::equal_ignoring_case(http::trimmed(text), "none")) return 0s;
  const nanoseconds term = parse_duration(text);
  if (term != 0s && (term < 1ms || term > 1min)) {
    reject("a lease's term must be from 1ms to 1min, or none");
  }
  return term;
}

}  // namespace dripgate::app
