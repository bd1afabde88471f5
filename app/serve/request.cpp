#include "serve/request.hpp"

#include <algorithm>

#include <dripgate/http/text.hpp>

namespace dripgate::app {
namespace {

bool fits_a_host(char c) {
  const char lower = http::lower_case(c);
  return (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= ':') || c == '.' || c == '-' ||
         c == '_' || c == '[' || c == ']';
}

}  // namespace

bool is_same_header(std::string_view left, std::string_view right) {
  const auto folded = [](char c) { return c == '_' ? '-' : http::lower_case(c); };
  return std::ranges::equal(left, right, {}, folded, folded);
}

void request::locate() {
  // RFC 9112, section 3.2.
  const auto hosts = std::ranges::count(head_->lines, field::host, &header_line::known);
  if (hosts > 1 || (hosts == 0 && head_->is_http_1_1))
    throw http::bad_request{"a request needs one Host header"};
  method_ = head_->method;
  set_target(head_->target, head_->value_of(field::host));
}

void request::take_from_forwarded_headers() {
  const auto only = [this](std::string_view name) {
    const std::vector<std::string_view> lines = header_lines(name);
    if (lines.size() != 1 || lines.front().empty()) {
      throw http::bad_request{"the proxy must send one " + std::string{name} + " header"};
    }
    return lines.front();
  };
  method_ = only("X-Forwarded-Method");
  set_target(only("X-Forwarded-Uri"), only("X-Forwarded-Host"));
}

void request::set_target(std::string_view target, std::string_view authority) {
  if (!target.starts_with('/') && (target != "*" || method_ != "OPTIONS")) {
    // RFC 9112, section 3.2.2: a whole URL's host replaces the Host header.
    const std::string_view scheme = target.substr(0, target.find("://"));
    if (scheme == target || !(http::equal_ignoring_case(scheme, "http") ||
                              http::equal_ignoring_case(scheme, "https"))) {
      throw http::bad_request{"the request's target must be a path or an http URL"};
    }
    target.remove_prefix(scheme.size() + 3);
    authority = target.substr(0, target.find_first_of("/?"));
    target.remove_prefix(authority.size());
    if (!target.starts_with('/')) target = rooted_ = '/' + std::string{target};
  }
  if (!std::ranges::all_of(authority, fits_a_host))
    throw http::bad_request{"the request's host is malformed"};
  target_ = target;
  authority_ = authority;
}

std::vector<std::string_view> request::header_lines(std::string_view name) const {
  std::vector<std::string_view> values;
  // A proxy replaces its own headers only as it spells them, so another spelling is the client's.
  const auto is_named =
      name.starts_with("X-Forwarded-") ? http::equal_ignoring_case : is_same_header;
  for (const header_line& line : head_->lines) {
    if (is_named(line.name, name)) values.push_back(line.value);
  }
  return values;
}

}  // namespace dripgate::app
