// What carries commands to the store, and all that the limits know of it. It knows no limits.
// Use it only on its own thread, except where noted.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <optional>
#include <string>

#include "redis/transport/layout.hpp"
#include "redis/transport/reply.hpp"

namespace dripgate::redis::detail {

/// Whether someone waits for a command. For one that is urgent, a connection that takes longer
/// than the timeout counts as an outage.
enum class urgency : std::uint8_t { background, urgent };

class transport {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  transport() = default;
  transport(const transport&) = delete;
  transport& operator=(const transport&) = delete;
  virtual ~transport() = default;

  // From any thread:
  virtual void post(std::function<void()> action) = 0;
  virtual time_point now() const = 0;

  /// Runs `start`, and waits until `end` is ready. Meanwhile this thread may do the transport's
  /// work.
  virtual void block(const std::function<void()>& start, const std::future<void>& end) {
    start();
    end.wait();
  }

  /// Closing drops the action.
  virtual void after(std::chrono::nanoseconds delay, std::function<void()> action) = 0;

  /// Calls `action` once the first look at the servers has ended, which may be at once. The layout
  /// is then known, unless the store is down.
  virtual void when_surveyed(urgency need, std::function<void()> action) = 0;
  virtual layout current_layout() const = 0;

  /// Equal for routes that lead to one server, as far as is known.
  virtual std::uint64_t server_of(route to) const = 0;

  /// Sends the command once, to wherever `to` leads by now. `handler` is called once, perhaps
  /// inside this call: with the reply, with an outage, or with `errc::store_overloaded` if the
  /// reply is late only behind this process's own backlog.
  virtual void send(route to, std::string command, urgency need, reply_handler handler) = 0;

  /// Asks again which server holds what.
  virtual void refresh() = 0;

  /// The fault of a server that holds keys and is down, if there is one.
  virtual std::optional<outcome> any_fault() const = 0;

  virtual void close() = 0;
};

}  // namespace dripgate::redis::detail
