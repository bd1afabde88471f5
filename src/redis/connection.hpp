// One pipelined connection, from its opening to its first fault. Use it only on its strand.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>

#include "location.hpp"
#include "reply.hpp"

namespace dripgate::redis::detail {

namespace asio = boost::asio;

using reply_handler = std::function<void(const outcome&)>;

class connection : public std::enable_shared_from_this<connection> {
 public:
  /// `tls` may be null. `on_closed` hears of the fault before the commands in flight do.
  connection(const asio::any_io_executor& strand, std::shared_ptr<asio::ssl::context> tls,
             reply_handler on_closed);

  /// Connects in the background; commands may be sent at once.
  void open(const node_address& address);

  /// `handler` is called once, and not inside this call.
  void send(std::string_view formatted, reply_handler handler);

  void close(std::error_code error, const std::string& reason);

 private:
  using socket_type = asio::generic::stream_protocol::socket;

  asio::awaitable<void> connect(node_address address);
  void read();
  void deliver_replies(std::size_t bytes);
  void write();
  void fail(boost::system::error_code error);

  asio::ip::tcp::resolver resolver_;
  socket_type socket_;
  std::shared_ptr<asio::ssl::context> tls_context_;
  std::optional<asio::ssl::stream<socket_type&>> tls_;
  reply_handler on_closed_;  // empty once closed

  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_{redisReaderCreate(),
                                                               redisReaderFree};
  std::array<char, 16'384> input_{};
  std::string queued_;
  std::string writing_;
  bool connected_ = false;
  std::deque<reply_handler> awaited_;
};

}  // namespace dripgate::redis::detail
