// Asio's sockets and timers, on the executor of a `task`.
#pragma once

#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "task.hpp"

namespace dripgate::app {

using tcp = asio::ip::tcp;
using tcp_socket = tcp::socket::rebind_executor<executor>::other;
using timer = asio::steady_timer::rebind_executor<executor>::other;

}  // namespace dripgate::app
