// Makes callers wait their turn instead of refusing them.
// Threads: safe from any thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <future>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <boost/asio/any_io_executor.hpp>

#include <dripgate/demand.hpp>
#include <dripgate/detail/throttle/async_waiter.hpp>
#include <dripgate/detail/throttle/work.hpp>
#include <dripgate/dripgate.hpp>
#include <dripgate/error.hpp>

namespace dripgate {

/// The executor and the bounds of a `throttle`.
struct throttle_options {
  /// Runs the timer, and callbacks that have no executor of their own. It must outlive the
  /// throttle. By default, one background thread that all throttles share.
  boost::asio::any_io_executor executor{};

  /// Past this many, a new waiter fails with `errc::queue_full`.
  std::size_t max_waiters = 1'000'000;

  /// The most submitted jobs that run at once. Threads start on demand, and end when idle.
  std::size_t max_threads = 64;

  /// How far back a waiter may be charged when the timer wakes late. What is released in a span L
  /// keeps the policy's promise for L plus this. At zero, high rates fall short.
  std::chrono::nanoseconds slack = std::chrono::milliseconds{1};

  /// Whether a waiter fails with `errc::timed_out` as soon as it is sure to miss its deadline,
  /// counting those ahead of it, even if every open estimate were refunded.
  bool fail_early = false;

  /// Whether keys take turns at the limits that they share, by cost and by weight. Otherwise
  /// waiters of one priority go first come, first served.
  bool fair = false;
};

/// From a thread use `acquire`, from Asio `async_acquire`, and for a future `submit`. `wrap` turns
/// work into limited work, and `reserve` waits for an estimate that is settled later.
///
/// A place in flight needs `reserve`, `submit` or `wrap`, which hold it until the receipt is
/// dropped or the work has ended. The other calls throw std::invalid_argument for one.
///
/// Waiters go by priority, and then first come, first served. One that fails is not charged, and
/// its work never runs. A *failed wait* is `errc::cost_never_fits`, `queue_full`, `timed_out`,
/// `cancelled` or `closed`, or the error of a shared store. In the child of a `fork`, a call on the
/// parent's throttle throws std::system_error with `errc::inherited`.
class throttle {
 public:
  /// Takes up to three limits, or a list. With none, callers bring claims. A limiter's manual clock
  /// becomes the throttle's. Throws std::invalid_argument if its limiters read different clocks,
  /// or if an option is out of range.
  explicit throttle(const limit_source& limit, throttle_options options = {}, clock_ref clock = {})
      : throttle{std::vector<limit_source>(1, limit), std::move(options), clock} {}
  throttle(const limit_source& limit, manual_clock& clock) : throttle{limit, {}, clock} {}
  throttle(const limit_source& first, const limit_source& second, throttle_options options = {},
           clock_ref clock = {})
      : throttle{std::vector{first, second}, std::move(options), clock} {}
  throttle(const limit_source& first, const limit_source& second, manual_clock& clock)
      : throttle{first, second, {}, clock} {}
  throttle(const limit_source& first, const limit_source& second, const limit_source& third,
           throttle_options options = {}, clock_ref clock = {})
      : throttle{std::vector{first, second, third}, std::move(options), clock} {}
  explicit throttle(const std::vector<limit_source>& limits, throttle_options options = {},
                    clock_ref clock = {});
  template <std::same_as<any_policy> Policy>
  explicit throttle(const std::vector<Policy>& policies, throttle_options options = {},
                    clock_ref clock = {})
      : throttle{std::vector<limit_source>(policies.begin(), policies.end()), std::move(options),
                 clock} {}

  throttle(const throttle&) = delete;
  throttle& operator=(const throttle&) = delete;

  /// Closes, and waits for the submitted jobs that have started.
  ~throttle();

  /// Blocks this thread.
  /// Throws std::system_error for a failed wait.
  void acquire(const demand& wanted = {}, const wait_limit& limit = {});
  void acquire(const wait_limit& limit) { acquire({}, limit); }

  /// Like `acquire`, for costs that the receipt can correct afterwards. A refund wakes waiters.
  /// Throws std::system_error for a failed wait.
  receipt reserve(const demand& estimate, const wait_limit& limit = {});

  /// Like `acquire`, but returns false for a wait that timed out or was stopped.
  /// Throws std::system_error for any other failed wait.
  [[nodiscard]] bool try_acquire_for(const demand& wanted, const wait_limit& limit);
  [[nodiscard]] bool try_acquire_for(const wait_limit& limit) { return try_acquire_for({}, limit); }

  /// Does not wait, and is refused while anyone waits ahead.
  /// Throws std::system_error if the throttle is closed, or a store fails.
  joint_decision try_acquire(const demand& wanted = {});

  /// Completes with `(error_code)` on the caller's executor, and never inside this call.
  /// Fails with the code of a failed wait, or with `operation_aborted` if it is cancelled. While
  /// a store may be charging it, only a terminal cancellation ends it at once.
  template <class Token>
  auto async_acquire(const demand& wanted, const wait_limit& limit, Token&& token) {
    return detail::async_wait_turn<>(scheduler_, resolve_without_receipt(wanted), limit,
                                     std::forward<Token>(token));
  }
  template <class Token>
  auto async_acquire(const demand& wanted, Token&& token) {
    return async_acquire(wanted, {}, std::forward<Token>(token));
  }
  template <class Token>
    requires(!std::convertible_to<Token, demand>)
  auto async_acquire(Token&& token) {
    return async_acquire({}, {}, std::forward<Token>(token));
  }

  /// Like `async_acquire`, and completes with `(error_code, receipt)`. After a timeout, the receipt
  /// is a refusal that tells when to retry. Fails like `async_acquire`.
  template <class Token>
  auto async_reserve(const demand& estimate, const wait_limit& limit, Token&& token) {
    return detail::async_wait_turn<receipt>(scheduler_, resolve(estimate), limit,
                                            std::forward<Token>(token));
  }
  template <class Token>
  auto async_reserve(const demand& estimate, Token&& token) {
    return async_reserve(estimate, {}, std::forward<Token>(token));
  }

  /// Runs `work` on a thread of the pool once its turn has come and a thread is free. A coroutine
  /// keeps its thread until it ends. The future gives the result.
  /// Fails through the future, with the work's exception or a std::system_error for a failed wait.
  template <class Work>
  auto submit(Work work, const demand& wanted = {}, const wait_limit& limit = {}) {
    detail::check_not_null(work);
    auto job = std::make_unique<detail::submitted<Work>>(std::move(work));
    job->ask_for(resolve(wanted));
    auto future = job->future();
    enqueue(*scheduler_, *job.release(), limit);
    return future;
  }

  /// Gives a function that takes the arguments of `work`, by value, and returns an `awaitable` of
  /// its result: it waits its turn and then runs `work`, on the caller's executor.
  /// Fails where it is awaited, with a boost::system::system_error for a failed wait.
  template <class Work>
  auto wrap(Work work, const demand& wanted = {}) {
    detail::check_not_null(work);
    return [owner = scheduler_, resolved = resolve(wanted),
            shared = std::make_shared<Work>(std::move(work))](auto... arguments) {
      return detail::run_in_turn(owner, resolved, shared, std::move(arguments)...);
    };
  }

  /// Changes the limit at `index`, for those already waiting too. Throws std::out_of_range for a
  /// wrong index, and std::invalid_argument if that limiter cannot hold this kind of policy.
  void set_policy(const any_policy& next, std::size_t index);

  /// The same for a throttle's only limit. Throws std::invalid_argument if it has several.
  void set_policy(const any_policy& next);

  /// The limit at `index`, as for its `lower_remaining` or its `counts`.
  /// Throws std::out_of_range for a wrong index.
  gate& limit(std::size_t index = 0) const;

  /// Has the waiters ask again, after another process has reset or refunded a shared limit.
  void recheck();

  /// Releases no one until `span` from now, or until the end of a longer pause. On its shared
  /// limits it also holds the last 64 keys that it asked for, so that other processes pause too.
  /// It does not wait for the store.
  void pause_for(time_span span);

  /// Ends every waiter, and all later ones, with `errc::closed`.
  void close();

  /// How many wait.
  std::size_t waiting() const;

  // For the library's own parts:

  /// Whether these claims would stand behind a waiter or a pause. If so, it sets each answer to
  /// what a newcomer would be told. Of a shared state that it does not know, it goes by the answer
  /// that is there, which is `unlimited_admission` for none.
  bool foresee(std::span<const claim> claims, std::span<decision> answers) const;

  std::span<gate* const> limits() const;

 private:
  detail::request resolve(const demand& wanted) const;
  detail::request resolve_without_receipt(const demand& wanted) const;

  std::shared_ptr<detail::scheduler> scheduler_;
};

}  // namespace dripgate
