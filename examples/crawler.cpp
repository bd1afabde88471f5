// crawler PORT: fetches three pages from each of 1,000 hosts, which one local server plays. It
// asks each host at most once a second, and keeps to 2 MB/s in all.
#include <iostream>
#include <string>

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include <dripgate/throttle.hpp>

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using namespace std::chrono_literals;

namespace {

// Guess low: an excess is always charged, while a bucket refunds only what has not yet refilled.
constexpr std::uint64_t usual_page = 2000;

asio::awaitable<std::size_t> fetch(tcp::endpoint server, std::string host, std::string path) {
  tcp::socket socket{co_await asio::this_coro::executor};
  co_await socket.async_connect(server, asio::use_awaitable);
  http::request<http::empty_body> request{http::verb::get, path, 11};
  request.set(http::field::host, host);
  co_await http::async_write(socket, request, asio::use_awaitable);
  boost::beast::flat_buffer buffer;
  http::response<http::string_body> page;
  co_await http::async_read(socket, buffer, page, asio::use_awaitable);
  co_return page.body().size();
}

asio::awaitable<void> crawl(dripgate::throttle& polite, tcp::endpoint server, std::string host) {
  const dripgate::demand one_page{host, {1, usual_page}};
  for (const char* path : {"/", "/about", "/news"}) {
    dripgate::receipt estimate = co_await polite.async_reserve(one_page, asio::use_awaitable);
    const std::size_t bytes = co_await fetch(server, host, path);
    estimate.settle({1, bytes});
    std::cout << host << path << ' ' << bytes << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const tcp::endpoint server{asio::ip::address_v4::loopback(),
                             static_cast<std::uint16_t>(std::stoi(argv[1]))};
  asio::io_context io;
  dripgate::keyed_limiter per_host{dripgate::token_bucket{1, 1s}};
  dripgate::throttle polite{
      per_host, dripgate::parse_policy("2MB/s burst 20kB"), {.executor = io.get_executor()}};
  for (int host = 0; host < 1000; ++host) {
    asio::co_spawn(io, crawl(polite, server, "host" + std::to_string(host) + ".example"),
                   [](const std::exception_ptr& fault) {
                     if (fault) std::rethrow_exception(fault);
                   });
  }
  io.run();
}
