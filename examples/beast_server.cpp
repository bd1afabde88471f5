// beast_server PORT: a Boost.Beast server that greets each client address twice a minute.
#include <string>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include <dripgate/dripgate.hpp>
#include <dripgate/http/beast.hpp>

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using namespace std::chrono_literals;

namespace {

// It may also be a coroutine, which then asks a redis::limiter without blocking.
http::response<http::string_body> hello(const http::request<http::string_body>& request) {
  http::response<http::string_body> response{http::status::ok, request.version(), "hello !"};
  response.prepare_payload();
  return response;
}

asio::awaitable<void> serve(tcp::socket socket, auto& handler) {
  boost::beast::flat_buffer buffer;
  http::request<http::string_body> request;
  co_await http::async_read(socket, buffer, request, asio::use_awaitable);
  auto response = handler(request, socket.remote_endpoint());
  response.keep_alive(false);
  co_await http::async_write(socket, response, asio::use_awaitable);
}

asio::awaitable<void> listen(tcp::acceptor acceptor) {
  dripgate::keyed_limiter per_address{dripgate::sliding_log{2, 1min}};
  auto handler = dripgate::http::limit(per_address, dripgate::http::by_address{}, hello);
  while (true) {
    tcp::socket socket = co_await acceptor.async_accept(asio::use_awaitable);
    asio::co_spawn(acceptor.get_executor(), serve(std::move(socket), handler), asio::detached);
  }
}

}  // namespace

int main(int argc, char** argv) {
  asio::io_context io;
  const auto port = static_cast<std::uint16_t>(argc > 1 ? std::stoi(argv[1]) : 8080);
  asio::co_spawn(io, listen({io, {asio::ip::address_v4::loopback(), port}}), asio::detached);
  io.run();
}
