// bench_websocket PORT TARGET RECORDS: a viewer that is fast enough not to be what is measured.
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "measure.hpp"

namespace {

namespace beast = boost::beast;
using boost::asio::ip::tcp;

/// Beast would read 1.5 KiB at a time.
struct buffered_socket : beast::buffered_read_stream<tcp::socket, beast::flat_buffer> {
  using buffered_read_stream::buffered_read_stream;
};

void teardown(beast::role_type /*role*/, buffered_socket& /*socket*/,
              beast::error_code& /*error*/) {}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const auto start = bench::clock::now();
  boost::asio::io_context io;
  beast::websocket::stream<buffered_socket, false> socket{io};
  socket.next_layer().capacity(1 << 18);
  socket.next_layer().next_layer().connect(
      {boost::asio::ip::address_v4::loopback(),
       static_cast<std::uint16_t>(std::stoi(arguments.at(1)))});
  socket.handshake("127.0.0.1", arguments.at(2));

  const std::size_t wanted = std::stoul(arguments.at(3));
  bench::clock::time_point first;
  beast::flat_buffer frame;
  for (std::size_t records = 0; records < wanted; frame.clear()) {
    socket.read(frame);
    const std::string_view text{static_cast<const char*>(frame.data().data()), frame.size()};
    if (text.starts_with(R"({"type":"message")") && records++ == 0) first = bench::clock::now();
  }
  bench::report("rate", static_cast<double>(wanted - 1) / bench::seconds_since(first));
  bench::report("seconds", bench::seconds_since(start));
}
