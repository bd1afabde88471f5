// The transport to real servers.
#pragma once

#include <chrono>
#include <memory>

#include <boost/asio/any_io_executor.hpp>

#include "redis/transport/location.hpp"
#include "redis/transport/transport.hpp"

namespace dripgate::redis::detail {

/// Without an executor it runs on the `store_thread`. Throws std::invalid_argument if a
/// certificate's file cannot be read.
std::shared_ptr<transport> make_network(location place,
                                        const boost::asio::any_io_executor& executor,
                                        std::chrono::nanoseconds timeout);

}  // namespace dripgate::redis::detail
