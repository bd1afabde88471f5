// Asks any limits through an Asio completion token, without blocking on a store. It needs Boost,
// and links only the limiters. A handler without an executor of its own runs on a background
// thread, and must not block it for long. Terminal cancellation ends a call with
// `operation_aborted`, but it may stay charged; a peek obeys every kind. Each call throws like
// `try_acquire_all` for wrong claims.
// Threads: safe from any thread.
#pragma once

#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include <dripgate/detail/async_call.hpp>
#include <dripgate/detail/remote.hpp>
#include <dripgate/detail/scratch.hpp>
#include <dripgate/receipt.hpp>

namespace dripgate {
namespace detail {

inline joint_decision as_joint(std::span<const claim> /*charged*/,
                               std::span<const decision> answers) {
  return joint_decision{answers};
}

/// Calls `handler` once, perhaps inside this call.
template <class Handler>
ask_guard ask_now_or_later(std::span<claim> claims, intent purpose, const Handler& handler) {
  scratch<decision> answers{claims.size()};
  ask_guard guard;
  if (ask_now(claims, answers.get(), purpose)) {
    handler({}, claims, answers.get());
  } else if (const std::error_code error = ask_later(claims, purpose, handler, guard)) {
    handler(error, claims, std::vector<decision>(claims.size()));
  }
  return guard;
}

/// Completes with `(error, shape(claims, answers))`.
template <class Token, class Shape>
auto async_ask_as(std::vector<claim> claims, intent purpose, Token&& token, Shape shape) {
  using result = std::invoke_result_t<Shape, std::span<const claim>, std::span<const decision>>;
  // Checked now, since what a lazy operation throws when it begins does not reach its caller.
  check_claims(claims);
  auto start = [claims = std::move(claims), purpose, shape](auto complete) mutable {
    const auto on_answer = [complete = std::move(complete), shape](
                               std::error_code error, std::span<const claim> charged,
                               std::span<const decision> answers) {
      complete(error, shape(charged, answers));
    };
    return ask_now_or_later(claims, purpose, on_answer);
  };
  // The gentler kinds of cancellation promise to leave no unknown effect, such as a charge.
  const auto honoured =
      purpose == intent::peek ? asio::cancellation_type::all : asio::cancellation_type::terminal;
  return async_call<result>(std::move(start), honoured, std::forward<Token>(token));
}

}  // namespace detail

/// Like `ask_all`. Completes with `(error_code, std::vector<decision>)`.
/// Fails with the store's error.
template <class Token>
auto async_ask_all(std::vector<claim> claims, intent purpose, Token&& token) {
  const auto each = [](auto /*claims*/, auto answers) {
    return std::vector<decision>(answers.begin(), answers.end());
  };
  return detail::async_ask_as(std::move(claims), purpose, std::forward<Token>(token), each);
}

/// Like `try_acquire_all`. Completes with `(error_code, joint_decision)`.
/// Fails with the store's error.
template <class Token>
auto async_try_acquire_all(std::vector<claim> claims, Token&& token) {
  return detail::async_ask_as(std::move(claims), intent::acquire, std::forward<Token>(token),
                              &detail::as_joint);
}

/// The same, charging nothing. Fails with the store's error.
template <class Token>
auto async_peek_all(std::vector<claim> claims, Token&& token) {
  return detail::async_ask_as(std::move(claims), intent::peek, std::forward<Token>(token),
                              &detail::as_joint);
}

/// Like `try_reserve_all`. Completes with `(error_code, receipt)`.
/// Fails with the store's error.
template <class Token>
auto async_try_reserve_all(std::vector<claim> claims, Token&& token) {
  const auto as_receipt = [](auto charged, auto answers) {
    return receipt{{charged.begin(), charged.end()}, answers};
  };
  return detail::async_ask_as(std::move(claims), intent::acquire, std::forward<Token>(token),
                              as_receipt);
}

}  // namespace dripgate
