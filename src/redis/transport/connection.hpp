// One pipelined connection, from its opening to its first fault. Use it only on its strand.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <dripgate/tls_client.hpp>

#include "redis/transport/location.hpp"
#include "redis/transport/reply.hpp"
#include "redis/transport/silence_timer.hpp"

namespace dripgate::redis::detail {

struct connection_settings {
  asio::any_io_executor strand;
  std::shared_ptr<tls_client> tls;  // may be null
  std::string name_in_url;          // a certificate may name this in place of the server's address
};

class connection : public std::enable_shared_from_this<connection> {
 public:
  /// `on_closed` hears of the fault before the commands in flight do.
  connection(connection_settings settings, reply_handler on_closed);

  /// Connects in the background; commands may be sent at once.
  void open(const node_address& address);

  /// From now on, a reply that takes longer than this after its command was written is a fault.
  void expect_replies_within(std::chrono::nanoseconds timeout) { timeout_ = timeout; }

  /// `handler` is called once, and not inside this call.
  void send(std::string_view formatted, reply_handler handler);

  void close(const outcome& fault);

 private:
  using socket_type = asio::generic::stream_protocol::socket;
  using clock = silence_timer::clock;

  struct command_in_flight {
    reply_handler handler;  // empty once it has been given up
    std::size_t bytes;
    bool is_behind_a_backlog;
    clock::time_point written_at = clock::time_point::max();
  };

  asio::awaitable<void> connect(node_address address);
  void write();
  void read();
  void deliver_replies(std::size_t bytes);
  void watch_oldest();
  void give_up_on_replies_to(clock::time_point written_by);
  void fail(boost::system::error_code error);

  connection_settings settings_;
  asio::ip::tcp::resolver resolver_;
  socket_type socket_;
  std::unique_ptr<asio::ssl::stream<socket_type&>> tls_;
  reply_handler on_closed_;  // empty once closed

  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_{redisReaderCreate(),
                                                               redisReaderFree};
  std::array<char, 16'384> input_{};
  std::string queued_;
  std::string writing_;
  bool connected_ = false;

  std::deque<command_in_flight> in_flight_;
  std::size_t bytes_in_flight_ = 0;
  std::chrono::nanoseconds timeout_{};  // zero for none
  clock::time_point heard_at_;
  silence_timer silence_;
};

}  // namespace dripgate::redis::detail
