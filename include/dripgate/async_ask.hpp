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

#include <dripgate/receipt.hpp>

namespace dripgate {
namespace detail {

/// Calls a completion handler, once, on its own executor, which has work until then. It can be
/// copied, as std::function demands.
template <class Handler>
class poster {
 public:
  explicit poster(Handler handler) : waiting_{std::make_shared<waiting>(std::move(handler))} {}

  template <class... Results>
  void operator()(std::error_code error, Results... results) const {
    const auto work = std::move(waiting_->work);
    boost::asio::post(work.get_executor(),
                      boost::asio::append(std::move(waiting_->handler),
                                          boost::system::error_code{error}, std::move(results)...));
  }

 private:
  struct waiting {
    explicit waiting(Handler given)
        : work{boost::asio::get_associated_executor(given)}, handler{std::move(given)} {}

    boost::asio::executor_work_guard<boost::asio::associated_executor_t<Handler>> work;
    Handler handler;
  };

  std::shared_ptr<waiting> waiting_;
};

/// Asks, and later calls `handler(error, shape(claims, answers))`.
template <class Handler, class Shape>
void ask_then_post(std::vector<claim> claims, intent purpose, Handler handler, Shape shape) {
  auto finish = [post = poster{std::move(handler)}, shape](
                    std::error_code error, std::span<const claim> charged,
                    std::span<const decision> answers) { post(error, shape(charged, answers)); };
  if (remote_gate* const remote = remote_gate_of(claims)) {
    return remote->ask_later(claims, purpose, std::move(finish));
  }
  std::vector<decision> answers(claims.size());
  const std::error_code error = ask_all(claims, answers, purpose);
  finish(error, claims, answers);
}

inline joint_decision as_joint(std::span<const claim> /*charged*/,
                               std::span<const decision> answers) {
  return joint_decision{answers};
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
  return detail::async_ask_as(std::move(claims), intent::acquire, std::forward<Token>(token),
                              &detail::as_joint);
}

/// The same, charging nothing.
template <class Token>
auto async_peek_all(std::vector<claim> claims, Token&& token) {
  return detail::async_ask_as(std::move(claims), intent::peek, std::forward<Token>(token),
                              &detail::as_joint);
}

/// Like `try_reserve_all`. Completes with `(error_code, receipt)`.
template <class Token>
auto async_try_reserve_all(std::vector<claim> claims, Token&& token) {
  const auto as_receipt = [](auto charged, auto answers) {
    return receipt{joint_decision{answers}, {charged.begin(), charged.end()}};
  };
  return detail::async_ask_as(std::move(claims), intent::acquire, std::forward<Token>(token),
                              as_receipt);
}

}  // namespace dripgate
