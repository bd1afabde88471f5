// The user's work, plain or a coroutine, as `submit` and `wrap` run it.
#pragma once

#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <type_traits>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <dripgate/detail/throttle/async_waiter.hpp>
#include <dripgate/detail/throttle/job.hpp>

namespace dripgate::detail {

template <class Returned>
struct work_traits {
  using result = Returned;
  static constexpr bool is_coroutine = false;
};

template <class Result>
struct work_traits<boost::asio::awaitable<Result>> {
  using result = Result;
  static constexpr bool is_coroutine = true;
};

template <class Work, class... Arguments>
using traits_of = work_traits<std::invoke_result_t<Work&, Arguments...>>;

template <class Work>
class submitted final : public job {
 public:
  using result = typename traits_of<Work>::result;

  explicit submitted(Work work) : work_{std::move(work)} {}

  std::future<result> future() { return promise_.get_future(); }

  void run() override {
    if constexpr (traits_of<Work>::is_coroutine) {
      boost::asio::io_context io{1};
      boost::asio::co_spawn(io, await_work(), [this](const std::exception_ptr& fault) {
        if (fault) fail(fault);
      });
      io.run();
    } else if constexpr (std::is_void_v<result>) {
      std::invoke(work_);
      succeed();
    } else {
      succeed(std::invoke(work_));
    }
  }

  void fail(const std::exception_ptr& fault) override {
    free_places();
    promise_.set_exception(fault);
  }

 private:
  template <class... Value>
  void succeed(Value&&... value) {
    free_places();
    promise_.set_value(std::forward<Value>(value)...);
  }

  boost::asio::awaitable<void> await_work() {
    if constexpr (std::is_void_v<result>) {
      co_await std::invoke(work_);
      succeed();
    } else {
      succeed(co_await std::invoke(work_));
    }
  }

  Work work_;
  std::promise<result> promise_;
};

/// Everything is taken by value, since the coroutine outlives the call that made it.
template <class Work, class... Arguments>
boost::asio::awaitable<std::remove_cvref_t<typename traits_of<Work, Arguments...>::result>>
run_in_turn(std::shared_ptr<scheduler> owner, request wanted, std::shared_ptr<Work> work,
            Arguments... arguments) {
  for (claim& each : wanted.claims) each.is_firm = true;
  auto turn = async_wait_turn<receipt>(owner, std::move(wanted), {}, boost::asio::use_awaitable);
  const receipt places = co_await std::move(turn);
  if constexpr (traits_of<Work, Arguments...>::is_coroutine) {
    co_return co_await std::invoke(*work, std::move(arguments)...);
  } else {
    co_return std::invoke(*work, std::move(arguments)...);
  }
}

}  // namespace dripgate::detail
