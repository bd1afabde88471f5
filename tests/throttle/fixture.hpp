// A manual clock, and a record of how and when each waiter ended.
#pragma once

#include <map>
#include <string>

#include <gtest/gtest.h>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>

#include <dripgate/throttle.hpp>

namespace dripgate::testing {

using namespace std::chrono_literals;
namespace asio = boost::asio;
using std::chrono::nanoseconds;

class waiting : public ::testing::Test {
 protected:
  using times = std::map<std::string, nanoseconds>;

  throttle_options on_io() { return {.executor = io.get_executor()}; }
  throttle make(std::string_view text) { return throttle{parse_policy(text), on_io(), clock}; }

  void wait(throttle& pace, const std::string& name, const demand& wanted = {},
            const wait_limit& limit = {}) {
    const auto record = [this, name](boost::system::error_code error) {
      EXPECT_FALSE(released.contains(name) || failed.contains(name)) << name;
      if (error) {
        failed[name] = error;
      } else {
        released[name] = clock.now().time_since_epoch();
      }
    };
    pace.async_acquire(wanted, limit, asio::bind_cancellation_slot(signals[name].slot(), record));
    poll();
  }

  void cancel(const std::string& name) {
    signals[name].emit(asio::cancellation_type::total);
    poll();
  }

  void poll() {
    io.restart();
    io.poll();
  }

  /// In steps of 1 ms, so that the record shows when each waiter was released.
  void run_until(nanoseconds time) {
    poll();
    while (clock.now() < instant{time}) {
      clock.advance(1ms);
      poll();
    }
  }

  manual_clock clock;
  std::map<std::string, asio::cancellation_signal> signals;
  asio::io_context io;
  times released;
  std::map<std::string, boost::system::error_code> failed;
};

}  // namespace dripgate::testing
