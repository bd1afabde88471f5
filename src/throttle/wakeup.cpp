#include "wakeup.hpp"

#include <algorithm>

#include <dripgate/detail/alarm_list.hpp>

namespace dripgate::detail {

// Asio's timers stand still while the machine is suspended, so no single sleep is long.
constexpr std::chrono::nanoseconds longest_sleep = std::chrono::seconds{5};

wakeup::~wakeup() {
  if (manual_clock* const manual = clock_.manual()) manual->alarms().cancel(this);
}

void wakeup::set(instant due) {
  // Setting the timer is a system call, and ringing early only costs a look at the queue.
  if (set_for_ && (*set_for_ == due || (*set_for_ < due && due != instant::max()))) return;
  set_for_ = due;
  manual_clock* const manual = clock_.manual();
  if (due == instant::max()) {
    if (manual != nullptr) manual->alarms().cancel(this);
    timer_.cancel();
  } else if (manual != nullptr) {
    manual->alarms().set(this, {due, ring_});
  } else {
    timer_.expires_after(std::min(due - clock_.now(), longest_sleep));
    timer_.async_wait([ring = ring_](boost::system::error_code error) {
      if (!error) ring();
    });
  }
}

}  // namespace dripgate::detail
