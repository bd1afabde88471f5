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

/// The one `Work` of the whole process, whose `run` starts on its own thread at the first use. It
/// is never destroyed, so that it serves static objects and threads up to the process's very end.
/// The child of a fork starts its own. No lock guards this, since a fork could copy one that is
/// held.
template <class Work>
Work& background_instance() {
  struct instance {
    process_mark made_in;
    Work work;
  };
  static constinit std::atomic<instance*> shared{nullptr};
  instance* current = shared;
  if (current == nullptr || current->made_in.is_inherited()) {
    auto fresh = std::make_unique<instance>();
    if (shared.compare_exchange_strong(current, fresh.get())) {
      current = fresh.release();
      std::thread{&Work::run, &current->work}.detach();
    }
  }
  return current->work;
}

/// A thread for each, so that neither holds up the other.
enum class background : std::uint8_t { throttles, callbacks };

template <background User>
struct background_context {
  void run() {
    const auto work = make_work_guard(io);
    io.run();
  }

  boost::asio::io_context io{1};
};

template <background User>
boost::asio::io_context::executor_type background_executor() {
  return background_instance<background_context<User>>().io.get_executor();
}

}  // namespace dripgate::detail
