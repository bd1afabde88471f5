// One server, and a connection to it that mends itself. Use it only on its strand.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <boost/asio/steady_timer.hpp>

#include "connection.hpp"

namespace dripgate::redis::detail {

struct node_settings {
  asio::any_io_executor strand;
  std::shared_ptr<asio::ssl::context> tls;
  std::chrono::nanoseconds timeout;

  /// Sent first on each connection; an error reply to any of them ends it.
  std::vector<std::string> greeting;
  bool must_be_primary = false;
};

/// A lost connection is reopened at once, and commands wait for that. If it fails, the node is
/// down: commands fail without waiting, while it retries with backoff. A command is sent once.
class node : public std::enable_shared_from_this<node> {
 public:
  node(node_address address, node_settings settings);

  const node_address& address() const { return address_; }

  /// Why the node is down, if it is.
  const std::optional<outcome>& fault() const { return fault_; }

  /// Calls `action` once the node is ready or down, which may be at once.
  void when_settled(std::function<void()> action);

  /// Only after `when_settled`. `handler` may be called inside this call.
  void send(std::string_view formatted, reply_handler handler);

  /// Gives up on the connection, and on the commands in flight.
  void drop(std::error_code error, const std::string& reason);

  /// Commands found no connection within their deadline, so later ones should not wait.
  void suspect();

  void close();

 private:
  void connect();
  void greet();
  void on_closed(const outcome& fault);
  void settle();
  void after(std::chrono::nanoseconds delay, void (*action)(node&));
  void watch_for_silence();

  node_address address_;
  node_settings settings_;
  std::shared_ptr<connection> connection_;
  bool ready_ = false;
  bool closed_ = false;
  std::optional<outcome> fault_;
  std::vector<std::function<void()>> until_settled_;

  asio::steady_timer timer_;
  std::uint64_t timer_round_ = 0;
  bool watching_ = false;
  std::chrono::nanoseconds backoff_{};
  std::deque<std::chrono::steady_clock::time_point> sent_at_;
};

}  // namespace dripgate::redis::detail
