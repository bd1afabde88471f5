// Asks any gates through an Asio completion token, without blocking on a remote one.
#pragma once

#include <memory>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include <boost/asio/append.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/system/error_code.hpp>

#include <dripgate/all_or_nothing.hpp>

namespace dripgate {
namespace detail {

/// Asks, and later calls `handler(error, shape(claims, answers))` on the handler's own executor.
template <class Handler, class Shape>
void ask_then_post(std::vector<claim> claims, intent purpose, Handler handler, Shape shape) {
  namespace asio = boost::asio;
  auto work = asio::make_work_guard(asio::get_associated_executor(handler));
  // Shared only because std::function must be able to copy it.
  auto waiting = std::make_shared<std::pair<Handler, decltype(work)>>(std::move(handler), work);
  auto finish = [waiting, shape](std::error_code error, auto charged, auto answers) {
    const auto last_work = std::move(waiting->second);
    asio::post(last_work.get_executor(),
               asio::append(std::move(waiting->first), boost::system::error_code{error},
                            shape(charged, answers)));
  };
  if (remote_gate* const remote = remote_gate_of(claims)) {
    return remote->ask_later(claims, purpose, std::move(finish));
  }
  std::vector<decision> answers(claims.size());
  const std::error_code error = ask_all(claims, answers, purpose);
  finish(error, std::span<const claim>{claims}, std::span<const decision>{answers});
}

template <class Token, class Shape>
auto async_ask_as(std::vector<claim> claims, intent purpose, Token&& token, Shape shape) {
  using result = std::invoke_result_t<Shape, std::span<const claim>, std::span<const decision>>;
  const auto start = [purpose, shape](auto handler, std::vector<claim> wanted) {
    ask_then_post(std::move(wanted), purpose, std::move(handler), shape);
  };
  return boost::asio::async_initiate<Token, void(boost::system::error_code, result)>(
      start, token, std::move(claims));
}

}  // namespace detail

/// Like `ask_all`. Completes with `(error_code, std::vector<decision>)`. It cannot be cancelled;
/// a remote gate bounds it with its own deadline.
template <class Token>
auto async_ask_all(std::vector<claim> claims, intent purpose, Token&& token) {
  const auto each = [](auto /*claims*/, auto answers) {
    return std::vector<decision>(answers.begin(), answers.end());
  };
  return detail::async_ask_as(std::move(claims), purpose, std::forward<Token>(token), each);
}

/// Like `try_acquire_all`. Completes with `(error_code, joint_decision)`.
template <class Token>
auto async_try_acquire_all(std::vector<claim> claims, Token&& token) {
  const auto joint = [](auto /*claims*/, auto answers) { return joint_decision{answers}; };
  return detail::async_ask_as(std::move(claims), intent::acquire, std::forward<Token>(token),
                              joint);
}

}  // namespace dripgate
