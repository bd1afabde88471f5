// One open view. Three coroutines share it: one obeys the viewer's commands, one shows records at
// the viewer's rate, and one measures the topic each second. It belongs to one thread.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include <boost/json/object.hpp>

#include <dripgate/throttle.hpp>

#include "watch/catalog.hpp"
#include "watch/command.hpp"
#include "watch/frames.hpp"
#include "watch/topic_reader.hpp"
#include "watch/viewer_socket.hpp"

namespace dripgate::app {

/// Wakes a coroutine that has nothing to do. A ring with no one waiting is lost, so check first.
class bell {
 public:
  explicit bell(const executor& where) : timer_{where} {}

  task<> wait(timer::time_point until = timer::time_point::max()) {
    timer_.expires_at(until);
    co_await timer_.async_wait(as_result);
  }
  void ring() { timer_.cancel(); }

 private:
  timer timer_;
};

class viewer {
 public:
  /// `work` must be the bell that `socket` rings when it has drained.
  viewer(viewer_socket& socket, std::shared_ptr<bell> work, const executor& where, view wanted,
         const kafka_settings& settings, catalog& topics);

  /// Until the viewer has gone.
  task<> run();

 private:
  task<> show_records();
  task<> measure();
  task<> guarded(task<> work);
  void obey(std::string_view command);
  void report(const topic_extent& extent);
  void tell(const boost::json::object& frame);
  void tell_state();
  void tell_fault(std::string fault);
  bool can_show();

  viewer_socket& socket_;
  executor where_;
  view view_;
  catalog& topics_;
  std::shared_ptr<bell> work_;
  bell tick_;
  throttle pace_;
  topic_reader reader_;
  record_formatter formatter_;

  bool is_open_ = true;
  std::optional<std::chrono::steady_clock::time_point> jump_asked_;
  std::string fault_;
  std::chrono::steady_clock::time_point fault_told_;
  std::int64_t shown_ = 0;
};

}  // namespace dripgate::app
