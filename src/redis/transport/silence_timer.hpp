// A timeout that blames the other side only for time in which this side was listening. Use it only
// on its executor.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/steady_timer.hpp>

namespace dripgate::redis::detail {

namespace asio = boost::asio;

/// A busy or paused process may reach the deadline before it reaches an answer that came in time.
/// So the timer rings a little after the deadline, and later still by as much as it was itself
/// late, which lets that answer be read first.
class silence_timer {
 public:
  using clock = std::chrono::steady_clock;

  explicit silence_timer(const asio::any_io_executor& executor)
      : state_{std::make_shared<state>(executor)} {}

  bool is_set() const { return static_cast<bool>(state_->ring); }

  void set(clock::time_point deadline, std::function<void()> ring) {
    state_->ring = std::move(ring);
    wait_until(state_, deadline, [deadline](const std::shared_ptr<state>& own) {
      const clock::time_point now = clock::now();
      const clock::duration grace = std::clamp<clock::duration>(now - deadline, shortest, longest);
      wait_until(own, now + grace, [](const auto& same) { std::exchange(same->ring, {})(); });
    });
  }

  void cancel() {
    ++state_->round;
    state_->timer.cancel();
    state_->ring = {};
  }

 private:
  static constexpr std::chrono::milliseconds shortest{2};
  static constexpr std::chrono::milliseconds longest{200};

  struct state {
    explicit state(const asio::any_io_executor& executor) : timer{executor} {}

    asio::steady_timer timer;
    std::uint64_t round = 0;  // cancelling misses a timer that has already fired; this does not
    std::function<void()> ring;
  };

  template <class Action>
  static void wait_until(const std::shared_ptr<state>& own, clock::time_point due, Action action) {
    own->timer.expires_at(due);
    own->timer.async_wait([own, round = ++own->round, action](boost::system::error_code error) {
      if (!error && round == own->round) action(own);
    });
  }

  std::shared_ptr<state> state_;
};

}  // namespace dripgate::redis::detail
