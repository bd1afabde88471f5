// A WebSocket whose frames gather into one write. It belongs to one thread.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/asio.hpp"
#include "net/message_reader.hpp"

namespace dripgate::app {

class viewer_socket {
 public:
  /// `on_drained` is called whenever a write has ended.
  viewer_socket(tcp_socket socket, std::function<void()> on_drained);
  viewer_socket(const viewer_socket&) = delete;
  viewer_socket& operator=(const viewer_socket&) = delete;
  ~viewer_socket();

  /// False if `head` is not a WebSocket handshake; it has then been answered.
  bool accept(const message_head& head);

  /// Nothing once the viewer has gone.
  task<std::optional<std::string>> read();

  /// Never waits. Stop sending while `is_backed_up`; far beyond that, the socket is closed.
  void send(std::string_view text);
  bool is_backed_up() const;

  /// Sends what is left, and a close frame.
  task<> close();

 private:
  struct parts;
  std::unique_ptr<parts> parts_;
};

}  // namespace dripgate::app
