#include "net/page_server.hpp"

#include <boost/url/parse.hpp>

#include "net/counted.hpp"
#include "net/response.hpp"

namespace dripgate::app {

void page_request::answer(unsigned status, std::string_view body, std::string_view type) const {
  append_status_line(client.output(), status);
  client.output() +=
      "Content-Security-Policy: default-src 'self'; img-src data:; frame-ancestors 'none'\r\n"
      "X-Content-Type-Options: nosniff\r\n"
      "Referrer-Policy: no-referrer\r\n"
      "Cache-Control: no-store\r\n";
  append_text(client.output(), body, {}, {.headless = head.known_method == verb::head}, type);
}

void page_server::start(handler route) {
  route_ = std::move(route);
  spawn(*io_, clients_.run([this]() -> auto& { return *io_; },
                           [this](tcp_socket socket) { spawn(*io_, serve(std::move(socket))); }));
}

task<> page_server::serve(tcp_socket socket) {
  if (connections_ == most_.connections) co_return turn_away(socket, "too many connections");
  const counted open{connections_};
  const auto client = std::make_shared<channel>(std::move(socket));
  request_reader reader;
  const progress got = co_await reader.await_head(*client, client->now() + most_.timeout);
  if (got == progress::need_more) co_return;
  const auto url =
      boost::urls::parse_origin_form(got == progress::done ? reader.head().target : "");
  const page_request asked{*client, reader.head(), url ? *url : boost::urls::url_view{}};
  if (url) {
    co_await route_(asked);
  } else {
    asked.answer(400, "malformed request");
  }
  co_await client->flush(most_.timeout);
}

}  // namespace dripgate::app
