// A waiter that is an Asio completion handler.
#pragma once

#include <memory>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/async_result.hpp>

#include <dripgate/detail/operation.hpp>
#include <dripgate/detail/throttle/waiter.hpp>

namespace dripgate::detail {

const asio::any_io_executor& executor_of(const scheduler& owner);

/// Owns itself until it is finished, and then belongs to the completion that it posts. The handler
/// gets a `Receipt` after its error code, if one is named.
template <class Handler, class... Receipt>
class async_waiter final
    : public waiter,
      public operation<async_waiter<Handler, Receipt...>, Handler, asio::any_io_executor> {
 public:
  async_waiter(Handler handler, const std::shared_ptr<scheduler>& owner, request wanted)
      : async_waiter::operation{std::move(handler), executor_of(*owner)} {
    ask_for(std::move(wanted));
    takes_receipt = sizeof...(Receipt) > 0;
    if (auto slot = this->cancellation_slot(); slot.is_connected()) {
      slot.template emplace<slot_canceller>(owner, *this);
    }
  }

  void finish(scheduler& owner, std::error_code error,
              [[maybe_unused]] std::span<const decision> answers) override {
    this->complete(this->adopt(this), executor_of(owner), error,
                   Receipt{make_receipt(owner, claims, answers)}...);
  }

  asio::execution_context* context() const override { return this->handlers_context(); }
  void discard() override { this->adopt(this).reset(); }
};

template <class... Receipt>
struct wait_initiation {
  std::shared_ptr<scheduler> owner;

  // For `asio::cancel_after` and its kin, which put their timer there.
  using executor_type = asio::any_io_executor;
  executor_type get_executor() const { return executor_of(*owner); }

  template <class Handler>
  void operator()(Handler handler, request wanted, const wait_limit& limit) const {
    using entrant = async_waiter<Handler, Receipt...>;
    enqueue(*owner, *entrant::make(std::move(handler), owner, std::move(wanted)).release(), limit);
  }
};

template <class... Receipt, class Token>
auto async_wait_turn(std::shared_ptr<scheduler> owner, request wanted, wait_limit limit,
                     Token&& token) {
  check_not_null(token);
  return asio::async_initiate<Token, void(boost::system::error_code, Receipt...)>(
      wait_initiation<Receipt...>{std::move(owner)}, token, std::move(wanted), std::move(limit));
}

}  // namespace dripgate::detail
