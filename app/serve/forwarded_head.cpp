#include "serve/forwarded_head.hpp"

#include <algorithm>

#include <boost/beast/http/rfc7230.hpp>

#include <dripgate/http/text.hpp>

#include "net/response.hpp"

namespace dripgate::app {
namespace {

bool connection_lists(const message_head& head, std::string_view token) {
  return std::ranges::any_of(head.lines, [&](const header_line& line) {
    return line.known == field::connection &&
           boost::beast::http::token_list{line.value}.exists(token);
  });
}

/// Content-Length is written anew, so that no `Connection` header can remove it.
bool is_about_the_connection(field name) {
  constexpr std::array names{field::connection,
                             field::keep_alive,
                             field::proxy_connection,
                             field::te,
                             field::trailer,
                             field::transfer_encoding,
                             field::upgrade,
                             field::content_length,
                             field::proxy_authorization,
                             field::proxy_authenticate};
  return std::ranges::count(names, name) > 0;
}

template <class Visit>
void for_each_end_to_end(const message_head& head, const Visit& visit) {
  const bool lists_more = std::ranges::any_of(head.lines, [](const header_line& line) {
    return line.known == field::connection && !http::equal_ignoring_case(line.value, "keep-alive");
  });
  for (const header_line& line : head.lines) {
    if (!is_about_the_connection(line.known) && !(lists_more && connection_lists(head, line.name)))
      visit(line);
  }
}

bool speaks_for_a_proxy(std::string_view name) {
  constexpr std::string_view family = "X-Forwarded-";
  return is_same_header(name.substr(0, family.size()), family) ||
         is_same_header(name, "Forwarded") || is_same_header(name, "X-Real-IP");
}

/// Adds this hop, and what an earlier, trusted one has not said.
void append_forwarding(std::string& out, const request& asked, bool trusted) {
  const auto earlier = [&](std::string_view name) {
    return trusted ? asked.header_lines(name) : std::vector<std::string_view>{};
  };
  out += "X-Forwarded-For: ";
  for (const std::string_view hops : earlier("X-Forwarded-For")) out.append(hops).append(", ");
  out.append(asked.peer_text()).append("\r\n");
  if (earlier("X-Forwarded-Proto").empty()) out += "X-Forwarded-Proto: http\r\n";
  if (earlier("X-Forwarded-Host").empty() && !asked.authority().empty()) {
    append_header(out, "X-Forwarded-Host", asked.authority());
  }
  out += asked.head().is_http_1_1 ? "Via: 1.1 dripgate\r\n" : "Via: 1.0 dripgate\r\n";
}

}  // namespace

bool asks_for_websocket(const message_head& head) {
  return http::equal_ignoring_case(head.value_of(field::upgrade), "websocket") &&
         head.is_http_1_1 && connection_lists(head, "upgrade");
}

void append_request_head(std::string& out, const request& asked, const site& target) {
  const message_head& head = asked.head();
  const upstream_settings& upstream = target.upstream();
  const bool trusted = target.addresses().trusts(asked.peer());
  const bool forwarding = target.config().forwarded_headers.value_or(!upstream.tls);
  const bool own_host =
      target.config().preserve_host.value_or(!upstream.tls) && !asked.authority().empty();

  out.append(asked.method()).append(" ").append(asked.target()).append(" HTTP/1.1\r\n");
  append_header(out, "Host", own_host ? asked.authority() : upstream.authority);
  for_each_end_to_end(head, [&](const header_line& line) {
    if (line.known == field::host || (line.known == field::expect && !head.is_http_1_1)) return;
    if (speaks_for_a_proxy(line.name)) {
      const bool from_the_client = !trusted || line.name.find('_') != std::string_view::npos;
      if (from_the_client || (forwarding && is_same_header(line.name, "X-Forwarded-For"))) return;
    }
    append_header(out, line.name, line.value);
  });
  if (forwarding) append_forwarding(out, asked, trusted);
  if (head.chunked) out += "Transfer-Encoding: chunked\r\n";
  if (head.length) append_header(out, "Content-Length", std::to_string(*head.length));
  if (asks_for_websocket(head)) out += "Connection: upgrade\r\nUpgrade: websocket\r\n";
  out += "\r\n";
}

void append_response_start(std::string& out, const message_head& head) {
  append_status_line(out, head.status, head.reason);
  for_each_end_to_end(head,
                      [&](const header_line& line) { append_header(out, line.name, line.value); });
  if (head.status >= 200 && head.value_of(field::date).empty()) append_date(out);
}

}  // namespace dripgate::app
