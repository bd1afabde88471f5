// Lets a coroutine move bytes both ways at once. It belongs to one thread.
#pragma once

#include <memory>

#include <boost/asio/co_spawn.hpp>

#include "net/asio.hpp"

namespace dripgate::app {

/// A task that runs beside the one that started it, which must `join` it before it ends.
class side_task {
 public:
  side_task(const executor& where, task<> work)
      : ended_{std::make_shared<timer>(where, timer::time_point::max())} {
    asio::co_spawn(where, std::move(work), [ended = ended_](const std::exception_ptr& /*fault*/) {
      ended->expires_at(timer::time_point::min());
    });
  }

  bool is_running() const { return ended_->expiry() == timer::time_point::max(); }

  task<> join() const {
    if (is_running()) co_await ended_->async_wait(as_result);
  }

 private:
  std::shared_ptr<timer> ended_;
};

}  // namespace dripgate::app
