// The heads that the proxy sends on, after RFC 9110, section 7.6.
#pragma once

#include <string>

#include "serve/request.hpp"
#include "serve/site.hpp"

namespace dripgate::app {

/// Only WebSocket is let through: after any other upgrade, requests could pass unlimited.
bool asks_for_websocket(const message_head& head);

void append_request_head(std::string& out, const request& asked, const site& target);

/// The status line and the end-to-end headers, without the body's framing or the blank line.
void append_response_start(std::string& out, const message_head& head);

}  // namespace dripgate::app
