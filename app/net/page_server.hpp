// The small HTTP server for pages and JSON: one request on each connection. It belongs to one
// thread.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include <boost/url/url_view.hpp>

#include "net/listener.hpp"
#include "net/message_reader.hpp"

namespace dripgate::app {

struct page_request {
  channel& client;
  const message_head& head;
  boost::urls::url_view url;

  void answer(unsigned status, std::string_view body, std::string_view type = "text/plain") const;
};

class page_server {
 public:
  using handler = std::function<task<>(const page_request&)>;

  struct bounds {
    std::size_t connections;
    std::chrono::nanoseconds timeout;  // for the request's head, and for each piece of the answer
  };

  /// Throws like a `listener`.
  page_server(asio::io_context& io, const tcp::endpoint& where, std::string_view flag, bounds most)
      : io_{&io}, clients_{io, where, flag}, most_{most} {}

  tcp::endpoint endpoint() const { return clients_.endpoint(); }

  void start(handler route);

 private:
  task<> serve(tcp_socket socket);

  asio::io_context* io_;
  listener clients_;
  bounds most_;
  handler route_;
  std::size_t connections_ = 0;
};

}  // namespace dripgate::app
