// A listening socket, and the loop that accepts from it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "net/asio.hpp"

namespace dripgate::app {

std::string url_of(const tcp::endpoint& endpoint);

/// Runs `work` in the background. An exception ends only that task, and is logged.
void spawn(asio::io_context& io, task<> work);

/// Answers 503 without waiting, for a connection that there is no room for.
void turn_away(tcp_socket& socket, std::string_view reason);

class listener {
 public:
  /// Throws std::runtime_error, naming `flag` as the fix, if it cannot listen there.
  listener(asio::io_context& io, const tcp::endpoint& where, std::string_view flag);

  tcp::endpoint endpoint() const { return acceptor_.local_endpoint(); }

  /// Until `close`, gives each connection to `accept`, as a socket of the context that `place`
  /// chose.
  task<> run(std::function<asio::io_context&()> place, std::function<void(tcp_socket)> accept);

  void close() { acceptor_.close(); }

 private:
  tcp::acceptor::rebind_executor<executor>::other acceptor_;
};

}  // namespace dripgate::app
