// Makes an Asio operation of a call that answers through a callback and cannot be taken back.
#pragma once

#include <memory>
#include <mutex>
#include <system_error>
#include <utility>

#include <boost/asio/async_result.hpp>
#include <boost/asio/cancellation_type.hpp>

#include <dripgate/arguments.hpp>
#include <dripgate/detail/background.hpp>
#include <dripgate/detail/context_watch.hpp>
#include <dripgate/detail/operation.hpp>
#include <dripgate/detail/remote.hpp>
#include <dripgate/detail/spin_lock.hpp>

namespace dripgate::detail {

using callback_executor = asio::io_context::executor_type;

inline callback_executor callback_home() { return background_executor<background::callbacks>(); }

/// Whichever comes first takes the handler: the answer, a cancellation, or the end of the
/// handler's context. Safe from any thread.
template <class Handler, class... Results>
class pending_call final : public context_user {
 public:
  explicit pending_call(Handler handler) : waiting_{waiting::make(std::move(handler))} {}

  static std::shared_ptr<pending_call> start(Handler handler, asio::cancellation_type honoured) {
    auto call = std::make_shared<pending_call>(std::move(handler));
    if (auto slot = call->waiting_->cancellation_slot(); slot.is_connected()) {
      slot.assign([weak = std::weak_ptr{call}, honoured](asio::cancellation_type kind) {
        const std::shared_ptr alive = weak.lock();
        if (alive && !!(kind & honoured)) alive->cancel();
      });
    }
    if (asio::execution_context* const context = call->waiting_->handlers_context()) {
      asio::use_service<context_watch>(*context).add(call);
    }
    return call;
  }

  void keep_until_it_ends(ask_guard guard) {
    const std::lock_guard hold{lock_};
    if (is_answered_) guard.note_answered();
    if (waiting_) guard_ = std::move(guard);
  }

  /// The results are made only for a caller who is still there, since its gates may be gone after.
  template <class... Make>
  bool complete(std::error_code error, const Make&... make) {
    const std::lock_guard hold{lock_};
    if (!waiting_) return false;
    is_answered_ = true;
    guard_.note_answered();
    waiting::complete(std::move(waiting_), callback_home(), error, make()...);
    return true;
  }

  void cancel() {
    const std::lock_guard hold{lock_};
    guard_ = {};
    if (waiting_) {
      waiting::complete(std::move(waiting_), callback_home(), errc::cancelled, Results{}...);
    }
  }

  void leave(asio::execution_context& /*ending*/) override {
    std::unique_lock hold{lock_};
    guard_ = {};
    const auto uncalled = std::move(waiting_);
    hold.unlock();  // destroying the handler runs the user's code
  }

 private:
  struct waiting : operation<waiting, Handler, callback_executor> {
    explicit waiting(Handler handler) : waiting::operation{std::move(handler), callback_home()} {}
  };

  spin_lock lock_;
  typename waiting::owner waiting_;
  ask_guard guard_;
  bool is_answered_ = false;
};

template <class... Results>
struct call_initiation {
  // For `asio::cancel_after` and its kin, which put their timer there.
  using executor_type = callback_executor;
  executor_type get_executor() const { return callback_home(); }

  template <class Handler, class Start>
  void operator()(Handler handler, Start start, asio::cancellation_type honoured) const {
    const auto call = pending_call<Handler, Results...>::start(std::move(handler), honoured);
    ask_guard guard = start([call](std::error_code error, const auto&... make) {
      return call->complete(error, make...);
    });
    if (guard) call->keep_until_it_ends(std::move(guard));
  }
};

/// Runs `start(complete)` when the operation begins. That must not throw, and must see to it that
/// `complete(error, make...)` is called once, on any thread, with a function that makes each
/// result. The guard that it returns goes before the operation ends, whichever way.
template <class... Results, class Start, class Token>
auto async_call(Start start, asio::cancellation_type honoured, Token&& token) {
  check_not_null(token);
  return asio::async_initiate<Token, void(boost::system::error_code, Results...)>(
      call_initiation<Results...>{}, token, std::move(start), honoured);
}

}  // namespace dripgate::detail
