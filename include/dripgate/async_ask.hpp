// Asks any limits through an Asio completion token, without blocking on a store. It needs Boost,
// and links only the limiters. A handler without an executor of its own runs on a background
// thread, and must not block it for long. Terminal cancellation ends a call with
// `operation_aborted`, and what the store then admits is refunded as by a settlement; a peek obeys
// every kind. Each call throws like `try_acquire_all` for wrong claims. Threads: safe from any
// thread.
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

/// Completes with `(error, shape(claims, answers))`.
template <class Token, class Shape>
auto async_ask_as(std::vector<claim> claims, intent purpose, Token&& token, Shape shape) {
  using result = std::invoke_result_t<Shape, std::span<const claim>, std::span<const decision>>;
  // Checked now, since what a lazy operation throws when it begins does not reach its caller.
  if constexpr (std::same_as<result, receipt>) {
    check_claims(claims);
  } else {
    check_without_receipt(claims, purpose);
  }
  const auto conclude = [purpose, shape](std::error_code error, std::span<const claim> charged,
                                         std::span<const decision> answers) {
    if (!error && is_a_call(purpose)) count_call(charged, answers);
    return shape(charged, answers);
  };
  auto start = [claims = std::move(claims), purpose, conclude](const auto& complete) mutable {
    scratch<decision> answers{claims.size()};
    ask_guard guard;
    std::error_code error;
    if (!ask_now(claims, answers.get(), purpose)) {
      const auto on_answer = [complete, conclude](std::error_code fault, auto... answer) {
        return complete(fault, [&] { return conclude(fault, answer...); });
      };
      error = ask_later(claims, purpose, on_answer, guard);
      if (!error) return guard;
      std::ranges::fill(answers.get(), decision{});
    }
    result at_once = conclude(error, claims, answers.get());
    complete(error, [&] { return std::move(at_once); });
    return guard;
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
  const auto as_receipt = [](auto charged, auto answers) { return receipt{charged, answers}; };
  return detail::async_ask_as(std::move(claims), intent::acquire, std::forward<Token>(token),
                              as_receipt);
}

}  // namespace dripgate
