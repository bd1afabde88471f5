// Where Asio work runs when the user gives no executor.
#pragma once

#include <cstdint>

#include <boost/asio/any_io_executor.hpp>

namespace dripgate::detail {

/// Apart, so that a throttle's callback can make a blocking call on a store.
enum class background : std::uint8_t { throttles, stores };

/// The executor of one thread, which starts on first use and is shared by the whole process.
boost::asio::any_io_executor background_executor(background user);

}  // namespace dripgate::detail
