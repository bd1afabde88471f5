// The throttle's one timer, on the real clock or a manual one. Not thread-safe.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/steady_timer.hpp>

#include <dripgate/clock.hpp>

namespace dripgate::detail {

class wakeup {
 public:
  wakeup(const boost::asio::any_io_executor& executor, clock_ref clock, std::function<void()> ring)
      : clock_{clock}, timer_{executor}, ring_{std::move(ring)} {}
  wakeup(const wakeup&) = delete;
  wakeup& operator=(const wakeup&) = delete;
  ~wakeup();

  /// Rings at `due` or, now and then, earlier. `instant::max()` turns it off.
  void set(instant due);

  /// Call it on each ring, before the next `set`.
  void rang() { set_for_.reset(); }

 private:
  clock_ref clock_;
  boost::asio::steady_timer timer_;
  std::function<void()> ring_;
  std::optional<instant> set_for_ = instant::max();
};

}  // namespace dripgate::detail
