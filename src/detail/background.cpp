#include <dripgate/detail/background.hpp>

#include <thread>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

namespace dripgate::detail {

boost::asio::any_io_executor or_background(boost::asio::any_io_executor given) {
  if (given) return given;
  // Never destroyed, so that it serves static objects and threads up to the process's very end.
  static boost::asio::io_context* const shared = [] {
    auto* const io = new boost::asio::io_context{1};
    std::thread{[io, work = make_work_guard(*io)] { io->run(); }}.detach();
    return io;
  }();
  return shared->get_executor();
}

}  // namespace dripgate::detail
