// Where Asio work runs when the user gives no executor.
#pragma once

#include <boost/asio/any_io_executor.hpp>

namespace dripgate::detail {

/// `given` or, if that is empty, the executor of one thread that starts on first use and is shared
/// by the whole process.
boost::asio::any_io_executor or_background(boost::asio::any_io_executor given);

}  // namespace dripgate::detail
