#include <dripgate/detail/background.hpp>

#include <thread>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

namespace dripgate::detail {

namespace {

/// Never destroyed, so that it serves static objects and threads up to the process's very end.
template <background User>
boost::asio::io_context& context_for() {
  static boost::asio::io_context* const shared = [] {
    auto* const io = new boost::asio::io_context{1};
    std::thread{[io, work = make_work_guard(*io)] { io->run(); }}.detach();
    return io;
  }();
  return *shared;
}

}  // namespace

boost::asio::any_io_executor background_executor(background user) {
  return (user == background::stores ? context_for<background::stores>()
                                     : context_for<background::throttles>())
      .get_executor();
}

}  // namespace dripgate::detail
