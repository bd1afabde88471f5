// Writes the parts of a response.
#pragma once

#include <string>
#include <string_view>

#include <dripgate/http/verdict.hpp>

namespace dripgate::app {

/// What shapes a response, taken from the request before its head's text is gone.
struct reply_style {
  bool is_http_1_1 = true;
  bool keep_alive = false;
  bool headless = false;  // for HEAD
};

inline void append_header(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value).append("\r\n");
}

void append_status_line(std::string& out, unsigned status, std::string_view reason = {});
void append_date(std::string& out);

/// Adds the limits' headers and `Connection`, and ends the head.
void end_head(std::string& out, const http::verdict& verdict, reply_style style);

/// Follows the status line with the rest of a response.
void append_text(std::string& out, std::string_view body, const http::verdict& verdict,
                 reply_style style, std::string_view type = "text/plain");

}  // namespace dripgate::app
