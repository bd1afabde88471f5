// What Asio asks of every asynchronous operation. The handler's executor has work until the
// handler has run, the operation lies in memory from the handler's allocator, that memory is free
// again before the handler runs, and the handler never runs inside the call that ends the wait.
#pragma once

#include <memory>
#include <system_error>
#include <utility>

#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>
#include <boost/system/error_code.hpp>

#include <dripgate/error.hpp>

namespace dripgate::detail {

namespace asio = boost::asio;

/// Keeps an executor from running out of work.
template <class Executor>
class work_on {
 public:
  explicit work_on(const Executor& executor) : guard_{executor} {}
  Executor executor() const { return guard_.get_executor(); }

 private:
  asio::executor_work_guard<Executor> guard_;
};

/// Half the size of a guard, which counts among a million waiters. Only the older kind of
/// executor, such as `io_context::strand`, cannot do this.
template <class Executor>
  requires asio::execution::is_executor_v<Executor>
class work_on<Executor> {
 public:
  explicit work_on(const Executor& executor) : tracked_{asio::prefer(executor, tracking{})} {}
  const auto& executor() const { return tracked_; }

 private:
  using tracking = asio::execution::outstanding_work_t::tracked_t;

  std::decay_t<typename asio::prefer_result<const Executor&, tracking>::type> tracked_;
};

/// Where an executor runs its work, if it tells.
template <class Executor>
asio::execution_context* context_of(const Executor& executor) {
  if constexpr (asio::can_query_v<const Executor&, asio::execution::context_t>) {
    return &asio::query(executor, asio::execution::context);
  } else if constexpr (requires { executor.context(); }) {
    return &executor.context();
  }
  return nullptr;
}

template <class Executor>
concept cannot_track_work = asio::execution::outstanding_work_t::static_query_v<Executor> ==
                            asio::execution::outstanding_work_t::untracked;

/// For an executor from `work_on`: it belongs to a context that the user runs, so a completion may
/// go straight there. Any other would run it inside the call or, like that of `use_future`, on the
/// system's pool, where it could race with a cancellation.
template <class Executor>
concept has_a_queue = !asio::execution::is_executor_v<Executor> ||
                      (asio::can_require_v<Executor, asio::execution::blocking_t::never_t> &&
                       !cannot_track_work<Executor>);

inline boost::system::error_code in_asios_terms(std::error_code error) {
  if (!error) return {};  // a converted one would not compare equal to it
  if (error == errc::cancelled) return asio::error::operation_aborted;
  return error;
}

/// The base of an operation of type `Derived`. A handler without an executor of its own runs on
/// the operation's `Home`.
template <class Derived, class Handler, class Home>
class operation {
  using traits = typename std::allocator_traits<
      asio::associated_allocator_t<Handler>>::template rebind_traits<Derived>;

  struct release {
    [[no_unique_address]] typename traits::allocator_type allocator;

    void operator()(Derived* ended) {
      [[maybe_unused]] const Handler may_own_the_memory = std::move(ended->handler_);
      std::destroy_at(ended);
      traits::deallocate(allocator, ended, 1);
    }
  };

 public:
  using owner = std::unique_ptr<Derived, release>;

  /// Calls the constructor of `Derived`, whose first parameter is the handler.
  template <class... Arguments>
  static owner make(Handler handler, Arguments&&... arguments) {
    release deleter = release_for(handler);
    Derived* const memory = traits::allocate(deleter.allocator, 1);
    try {
      return {new (memory) Derived{std::move(handler), std::forward<Arguments>(arguments)...},
              deleter};
    } catch (...) {
      traits::deallocate(deleter.allocator, memory, 1);
      throw;
    }
  }

  /// Takes back an operation whose `owner` released it.
  static owner adopt(Derived* released) { return {released, release_for(released->handler_)}; }

  /// Has the handler called with `(error, results...)`.
  template <class... Results>
  static void complete(owner ended, const Home& home, std::error_code error, Results... results) {
    const boost::system::error_code code = in_asios_terms(error);
    const auto executor = ended->work_.executor();
    // Not through the handler's allocator, which need not be safe on this thread.
    auto call = [ended = std::move(ended), code, ... results = std::move(results)]() mutable {
      const auto work = std::move(ended->work_);
      Handler handler = std::move(ended->handler_);
      ended.reset();
      std::move(handler)(code, std::move(results)...);
    };
    if constexpr (has_a_queue<std::remove_const_t<decltype(executor)>>) {
      asio::post(executor, std::move(call));
    } else {
      asio::post(home, asio::bind_executor(executor, std::move(call)));
    }
  }

  /// What is put into it stays there, as with Asio's own operations: another thread may be
  /// emitting. So it must be safe to call at any time, and from any thread.
  auto cancellation_slot() const { return asio::get_associated_cancellation_slot(handler_); }

  asio::execution_context* handlers_context() const { return context_of(work_.executor()); }

 private:
  friend Derived;

  operation(Handler handler, const Home& home)
      : work_{asio::get_associated_executor(handler, home)}, handler_{std::move(handler)} {}

  static release release_for(const Handler& handler) {
    return {typename traits::allocator_type{asio::get_associated_allocator(handler)}};
  }

  work_on<asio::associated_executor_t<Handler, Home>> work_;
  Handler handler_;
};

}  // namespace dripgate::detail
