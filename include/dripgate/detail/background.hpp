// Where Asio work runs when the user gives no executor.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

#include <dripgate/detail/process_mark.hpp>

namespace dripgate::detail {

/// A thread for each, so that a callback can make a blocking call on a store.
enum class background : std::uint8_t { throttles, stores, callbacks };

/// Never destroyed, so that it serves static objects and threads up to the process's very end.
struct background_thread {
  process_mark made_in;
  boost::asio::io_context io{1};
};

/// The executor of one thread, which starts on first use and is shared by the whole process. The
/// child of a fork starts its own. No lock guards this, since a fork could copy one that is held.
template <background User>
boost::asio::io_context::executor_type background_executor() {
  static constinit std::atomic<background_thread*> shared{nullptr};
  background_thread* current = shared;
  if (current == nullptr || current->made_in.is_inherited()) {
    auto fresh = std::make_unique<background_thread>();
    if (shared.compare_exchange_strong(current, fresh.get())) {
      current = fresh.release();
      std::thread{[&io = current->io, work = make_work_guard(current->io)] { io.run(); }}.detach();
    }
  }
  return current->io.get_executor();
}

}  // namespace dripgate::detail
