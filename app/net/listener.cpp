#include "net/listener.hpp"

#include <sys/resource.h>

#include <stdexcept>

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <boost/asio/co_spawn.hpp>

#include <dripgate/sampler.hpp>

namespace dripgate::app {
namespace {

using namespace std::chrono_literals;

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

std::string url_of(const tcp::endpoint& endpoint) {
  const std::string host = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? '[' + host + ']' : host,
                     endpoint.port());
}

void spawn(asio::io_context& io, task<> work) {
  asio::co_spawn(io.get_executor(), std::move(work), [](const std::exception_ptr& fault) {
    try {
      if (fault) std::rethrow_exception(fault);
    } catch (const std::exception& error) {
      spdlog::error("a connection failed: {}", error.what());
    }
  });
}

void turn_away(tcp_socket& socket, std::string_view reason) {
  const std::string answer = fmt::format(
      "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}",
      reason.size(), reason);
  // A request left unread would turn the close into a reset.
  recv(socket.native_handle(), nullptr, std::size_t{1} << 16, MSG_DONTWAIT | MSG_TRUNC);
  send(socket.native_handle(), answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

listener::listener(asio::io_context& io, const tcp::endpoint& where, std::string_view flag) try
    : acceptor_{io.get_executor(), where} {
  raise_descriptor_limit();
  acceptor_.set_option(tcp::no_delay{true});  // which accepted sockets inherit
} catch (const boost::system::system_error& fault) {
  throw std::runtime_error{fmt::format("cannot listen on {}: {}; choose another address with {}",
                                       url_of(where), fault.code().message(), flag)};
}

task<> listener::run(std::function<asio::io_context&()> place,
                     std::function<void(tcp_socket)> accept) {
  timer pause{acceptor_.get_executor()};
  sampler complaints{10s};
  while (acceptor_.is_open()) {
    tcp_socket socket{place()};
    const auto [error] = co_await acceptor_.async_accept(socket, as_result);
    if (!error) {
      accept(std::move(socket));
    } else if (acceptor_.is_open()) {
      // Mostly for want of descriptors. The connection stays queued, so a retry at once would spin.
      if (complaints.try_sample()) spdlog::warn("cannot accept connections: {}", error.message());
      pause.expires_after(50ms);
      co_await pause.async_wait(as_result);
    }
  }
}

}  // namespace dripgate::app
