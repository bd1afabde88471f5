// Where Asio work runs when the user gives no executor.
#pragma once

#include <cstdint>
#include <thread>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

namespace dripgate::detail {

/// A thread for each, so that a callback can make a blocking call on a store.
enum class background : std::uint8_t { throttles, stores, callbacks };

/// The executor of one thread, which starts on first use and is shared by the whole process.
template <background User>
boost::asio::io_context::executor_type background_executor() {
  // Never destroyed, so that it serves static objects and threads up to the process's very end.
  static boost::asio::io_context* const shared = [] {
    auto* const io = new boost::asio::io_context{1};
    std::thread{[io, work = make_work_guard(*io)] { io->run(); }}.detach();
    return io;
  }();
  return shared->get_executor();
}

}  // namespace dripgate::detail
