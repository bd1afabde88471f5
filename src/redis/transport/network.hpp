// The transport to real servers.
#pragma once

#include <chrono>
#include <memory>

#include <boost/asio/any_io_executor.hpp>

#include "redis/transport/location.hpp"
#include "redis/transport/transport.hpp"

namespace dripgate::redis::detail {

/// `strand` runs one thing at a time. Throws std::invalid_argument if a certificate's file cannot
/// be read.
std::shared_ptr<transport> make_network(location place, const boost::asio::any_io_executor& strand,
                                        std::chrono::nanoseconds timeout);

}  // namespace dripgate::redis::detail
