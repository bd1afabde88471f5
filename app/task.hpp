// Coroutines on one concrete executor, which spares every operation a virtual call.
#pragma once

#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace dripgate::app {

namespace asio = boost::asio;
using boost::system::error_code;
using executor = asio::io_context::executor_type;

template <class Result = void>
using task = asio::awaitable<Result, executor>;

/// Makes an operation awaitable in a `task`, with its error as the first value of a tuple.
inline constexpr asio::as_tuple_t<asio::use_awaitable_t<executor>> as_result;

}  // namespace dripgate::app
