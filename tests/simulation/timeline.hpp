// Virtual time: one manual clock, one thread, and events in order.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include <boost/asio/io_context.hpp>

#include <dripgate/clock.hpp>
#include <dripgate/detail/alarm_list.hpp>

namespace dripgate::testing {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

class timeline {
 public:
  /// Noon, so that no run crosses the edge of a day.
  static constexpr instant start{std::chrono::days{20'000} + 12h};

  timeline() { clock.set(start); }

  instant now() const { return clock.now(); }
  void at(instant due, std::function<void()> action) { events_.emplace(due, std::move(action)); }
  void after(nanoseconds delay, std::function<void()> action) {
    at(now() + delay, std::move(action));
  }

  /// Handlers run before time moves on, so each sees the instant of its cause.
  void run_for(nanoseconds span) {
    const instant end = now() + span;
    while (true) {
      io.restart();
      io.poll();
      const instant next = events_.empty() ? end : std::min(events_.begin()->first, end);
      if (const auto alarm = clock.alarms().take_earliest(next)) {
        clock.set(std::max(now(), alarm->due));
        alarm->ring();
        continue;
      }
      clock.set(std::max(now(), next));
      if (events_.empty() || events_.begin()->first > end) return;
      events_.extract(events_.begin()).mapped()();
    }
  }

  manual_clock clock;
  boost::asio::io_context io{1};

 private:
  std::multimap<instant, std::function<void()>> events_;
};

}  // namespace dripgate::testing
