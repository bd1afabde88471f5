#include "net/response.hpp"

#include <ctime>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <boost/beast/http/status.hpp>

namespace dripgate::app {
namespace {

void append_number(std::string& out, std::size_t number) {
  const fmt::format_int digits{number};
  out.append(digits.data(), digits.size());
}

}  // namespace

void append_status_line(std::string& out, unsigned status, std::string_view reason) {
  if (reason.empty())
    reason = boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(status));
  out += "HTTP/1.1 ";
  append_number(out, status);
  out.append(" ").append(reason).append("\r\n");
}

void append_date(std::string& out) {
  static thread_local std::time_t formatted_for = 0;
  static thread_local std::string line;
  if (const std::time_t now = std::time(nullptr); now != formatted_for) {
    formatted_for = now;
    line = fmt::format("Date: {:%a, %d %b %Y %H:%M:%S} GMT\r\n", fmt::gmtime(now));
  }
  out += line;
}

void end_head(std::string& out, const http::verdict& verdict, reply_style style) {
  verdict.for_each_header(
      [&](std::string_view name, std::string_view value) { append_header(out, name, value); });
  if (!style.keep_alive) {
    out += "Connection: close\r\n";
  } else if (!style.is_http_1_1) {
    out += "Connection: keep-alive\r\n";
  }
  out += "\r\n";
}

void append_text(std::string& out, std::string_view body, const http::verdict& verdict,
                 reply_style style, std::string_view type) {
  append_date(out);
  out.append("Content-Type: ").append(type).append("\r\nContent-Length: ");
  append_number(out, body.size());
  out += "\r\n";
  end_head(out, verdict, style);
  if (!style.headless) out += body;
}

}  // namespace dripgate::app
