// Asks any limits through an Asio completion token, without blocking on a store. It needs Boost,
// and links only the limiters. A handler without
// an executor of its own runs on a background thread, and must not block it for long. Terminal
// cancellation ends a call with `operation_aborted`, but it may stay charged; a peek obeys every
// kind. Each call throws like `try_acquire_all` for wrong claims.
// Threads: safe from any thread.
#pragma once

#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include <dripgate/detail/async_call.hpp>
#include <dripgate/receipt.hpp>

namespace dripgate {
namespace detail {

inline joint_decision as_joint(std::span<const claim> /*charged*/,
                               std::span<const decision> answers) {
  return joint_decision{answers};
}

/// Completes with `(error, shape(claims, answers))`.
template <class Token, class Shape>
auto async_ask_as(std::vector<claim> claims, intent purpose, Token&& token, Shape shape) {
  using result = std::invoke_result_t<Shape, std::span<const claim>, std::span<const decision>>;
  // Checked now, since what a lazy operation throws when it begins does not reach its caller.
  remote_gate* const remote = remote_gate_of(claims);
  auto start = [remote, claims = std::move(claims), purpose, shape](auto complete) mutable {
    auto on_answer = [complete = std::move(complete), shape](std::error_code error,
                                                             std::span<const claim> charged,
                                                             std::span<const decision> answers) {
      complete(error, shape(charged, answers));
    };
    if (remote != nullptr) return remote->ask_later(claims, purpose, std::move(on_answer));
    std::vector<decision> answers(claims.size());
    const std::error_code error = ask_all(claims, answers, purpose);
    on_answer(error, claims, answers);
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
    return receipt{joint_decision{answers}, {charged.begin(), charged.end()}};
  };
  return detail::async_ask_as(std::move(claims), intent::acquire, std::forward<Token>(token),
                              as_receipt);
}

}  // namespace dripgate
