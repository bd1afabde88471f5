// One server, and a connection to it that mends itself. Use it only on its strand.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "redis/transport/connection.hpp"

namespace dripgate::redis::detail {

struct node_settings {
  connection_settings link;
  std::chrono::nanoseconds timeout;
  login who;
  bool must_be_primary = false;
};

/// A connection that the server closed is reopened at once, and commands wait for that. After
/// silence, or if reopening fails, the node is down: commands fail without waiting, while it
/// retries with backoff. A command is sent once.
class node : public std::enable_shared_from_this<node> {
 public:
  node(node_address address, node_settings settings);

  const node_address& address() const { return address_; }

  /// Why the node is down, if it is.
  const std::optional<outcome>& fault() const { return fault_; }

  /// `handler` may be called inside this call.
  void send(std::string formatted, reply_handler handler);

  /// Someone waits, so a connection that is not ready within the timeout leaves the node down.
  void hurry();

  /// Gives up on the connection, and on the commands in flight.
  void drop(std::error_code error, std::string reason);

  void close();

 private:
  void connect();
  void greet();
  void on_greeted(const outcome& answer);
  void on_closed(const outcome& fault);
  void go_down(std::error_code error, const std::string& reason);
  void send_those_waiting();

  node_address address_;
  node_settings settings_;
  std::shared_ptr<connection> connection_;
  bool ready_ = false;
  bool closed_ = false;
  std::optional<outcome> fault_;
  std::vector<std::pair<std::string, reply_handler>> waiting_;  // for the connection

  silence_timer attempt_;  // ends an attempt to connect, or the pause before the next
  silence_timer hurry_;
  std::chrono::nanoseconds backoff_{};
};

}  // namespace dripgate::redis::detail
