// An address to listen on, from text.
#pragma once

#include <string_view>
#include <utility>

#include <boost/asio/ip/tcp.hpp>

namespace dripgate::app {

/// Reads HOST:PORT, or a port alone for loopback. Throws std::invalid_argument.
boost::asio::ip::tcp::endpoint parse_endpoint(std::string_view text);

}  // namespace dripgate::app
