// Takes calls to the servers in batches, follows redirections, and ends each by its deadline.
// Use it only on its strand.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <boost/asio/steady_timer.hpp>

#include "call.hpp"
#include "router.hpp"
#include "script.hpp"

namespace dripgate::redis::detail {

class dispatcher : public std::enable_shared_from_this<dispatcher> {
 public:
  /// Hears once of each call: answered, or with an error and its reason.
  using listener = std::function<void(call&, std::error_code, std::string_view)>;

  dispatcher(std::shared_ptr<router> routes, const asio::any_io_executor& strand, bool passes_time);

  void listen(listener on_end) { on_end_ = std::move(on_end); }

  void start(std::vector<call_ptr> calls);

  /// Only once every call has ended.
  void close() {
    deadline_timer_.cancel();
    on_end_ = {};
  }

 private:
  void flush();
  std::optional<std::uint16_t> slot_of(call& wanted) const;
  void send(const std::shared_ptr<node>& server, std::vector<call_ptr> calls, bool asking);
  void send_batch(const std::shared_ptr<node>& server, std::shared_ptr<const batch> together,
                  bool asking, bool with_source);
  void on_error_reply(const std::shared_ptr<node>& server, std::shared_ptr<const batch> together,
                      bool asking, const outcome& answer);
  void retry_soon(std::vector<call_ptr> calls);
  void end(call& wanted, std::error_code error, std::string_view reason = {});
  void fail(const std::vector<call_ptr>& calls, const outcome& fault);
  void watch_deadlines();

  std::shared_ptr<router> routes_;
  bool passes_time_;
  listener on_end_;

  std::vector<call_ptr> unsent_;
  std::size_t batches_in_flight_ = 0;

  std::deque<call_ptr> by_deadline_;
  asio::steady_timer deadline_timer_;
  bool watching_ = false;
};

}  // namespace dripgate::redis::detail
