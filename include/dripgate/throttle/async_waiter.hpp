// A waiter that is an Asio completion handler.
#pragma once

#include <memory>
#include <tuple>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>

#include <dripgate/error.hpp>
#include <dripgate/throttle/waiter.hpp>

namespace dripgate::detail {

const boost::asio::any_io_executor& executor_of(const scheduler& owner);

/// What a completion gets after its error code.
struct only_error {
  using signature = void(boost::system::error_code);

  explicit only_error(const std::shared_ptr<scheduler>& /*owner*/) {}
  std::tuple<> operator()(const joint_decision& /*answer*/, const claim_list& /*charged*/) const {
    return {};
  }
};

struct with_receipt {
  using signature = void(boost::system::error_code, receipt);

  std::shared_ptr<scheduler> owner;

  std::tuple<receipt> operator()(const joint_decision& answer, const claim_list& charged) const {
    return make_receipt(owner, answer, charged);
  }
};

/// The handler's executor, which has work for as long as the result lives.
auto with_work(const auto& handler, const boost::asio::any_io_executor& otherwise) {
  return boost::asio::prefer(boost::asio::get_associated_executor(handler, otherwise),
                             boost::asio::execution::outstanding_work_t::tracked);
}

/// Owns itself until it is finished, and then belongs to the completion that it posts.
template <class Handler, class Result>
class async_waiter final : public waiter {
 public:
  async_waiter(const std::shared_ptr<scheduler>& owner, Handler handler)
      : work_{with_work(handler, executor_of(*owner))},
        handler_{std::move(handler)},
        result_{owner} {
    // Asio emits on the handler's executor, where `complete` clears the slot, so `this` is alive.
    if (auto slot = boost::asio::get_associated_cancellation_slot(handler_); slot.is_connected()) {
      slot.assign([cancel = canceller{owner, this}](boost::asio::cancellation_type kind) {
        if (kind != boost::asio::cancellation_type::none) cancel();
      });
    }
  }

  void finish(std::error_code error, const joint_decision& answer) override {
    const boost::system::error_code code =
        error == errc::cancelled ? boost::system::error_code{boost::asio::error::operation_aborted}
                                 : boost::system::error_code{error};
    auto arguments = std::tuple_cat(std::tuple{code}, result_(answer, claims));
    const auto executor = work_;
    boost::asio::post(executor, [self = std::unique_ptr<async_waiter>{this},
                                 arguments = std::move(arguments)]() mutable {
      complete(std::move(self), std::move(arguments));
    });
  }

  boost::asio::execution_context* context() const override {
    if constexpr (boost::asio::can_query_v<decltype(work_), boost::asio::execution::context_t>) {
      return &boost::asio::query(work_, boost::asio::execution::context);
    }
    return nullptr;
  }

 private:
  template <class Arguments>
  static void complete(std::unique_ptr<async_waiter> self, Arguments arguments) {
    boost::asio::get_associated_cancellation_slot(self->handler_).clear();
    Handler handler = std::move(self->handler_);
    self.reset();
    std::apply(std::move(handler), std::move(arguments));
  }

  decltype(with_work(std::declval<Handler&>(), {})) work_;
  Handler handler_;
  [[no_unique_address]] Result result_;
};

template <class Result, class Token>
auto async_wait_turn(std::shared_ptr<scheduler> owner, claim_list claims, wait_limit limit,
                     Token&& token) {
  const auto start = []<class Handler>(Handler handler, const std::shared_ptr<scheduler>& queue,
                                       claim_list wanted, const wait_limit& until) {
    auto entrant = std::make_unique<async_waiter<Handler, Result>>(queue, std::move(handler));
    entrant->claims = std::move(wanted);
    enqueue(*queue, *entrant.release(), until);
  };
  return boost::asio::async_initiate<Token, typename Result::signature>(
      start, token, std::move(owner), std::move(claims), std::move(limit));
}

}  // namespace dripgate::detail
