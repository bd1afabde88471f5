// One limit for each key, shared by any number of processes.
// Threads: safe from any thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <dripgate/async_ask.hpp>
#include <dripgate/dripgate.hpp>
#include <dripgate/redis/store.hpp>

namespace dripgate::redis {

/// Where the keys of a `redis::limiter` lie, and how many it remembers.
struct limiter_options {
  /// In a cluster, limits that are decided together must lie in one slot. Claims with the same
  /// key always do. For different keys, give their limiters one group, which then has one slot.
  std::string group{};

  /// For `on_error::local`: the most keys whose last state is kept.
  std::size_t max_keys = keyed_options{}.max_keys;

  /// For calls that can be done without, as those of a dry run. Under a flood they fail as
  /// overloaded before any others do.
  bool is_expendable = false;

  /// Whether calls may bring policies of another kind than the limiter's own. Each call then reads
  /// the key's state of every kind, which costs Redis several times the work.
  bool mixes_kinds = false;

  /// The term of a lease, from 1 ms to a minute, or zero for none. This process then pays the store
  /// for many calls on a busy key at once, and decides them by itself for at most that long. It
  /// widens the promise by as much. A limit of calls in flight ignores it.
  std::chrono::nanoseconds lease{};
};

namespace detail {
class shared_limit;
}

/// Has the verbs of `keyed_limiter`, but for its batch, and each can fail with an `errc::store_`
/// error. A blocking call must not be made on the only thread that runs the store's executor. The
/// asynchronous ones complete and are cancelled like `async_ask_all`. Asked without a key, by a
/// throttle or the middleware, it is one limit for all callers.
class limiter final : public gate {
 public:
  /// Limiters with the same prefix, name and kind of policy share their states.
  /// Throws std::invalid_argument for a lease outside its range.
  limiter(store& shared, text_view name, const any_policy& policy,
          const limiter_options& options = {});
  ~limiter() override;

  /// Takes `cost` from `key` if it fits now.
  /// Fails with the store's error: in `error` if given, else as std::system_error.
  decision try_acquire(key_view key, units cost = 1) {
    return ask(claim(key, cost), intent::acquire, nullptr);
  }
  decision try_acquire(key_view key, std::error_code& error) { return try_acquire(key, 1, error); }
  decision try_acquire(key_view key, units cost, std::error_code& error) {
    return ask(claim(key, cost), intent::acquire, &error);
  }

  /// The same, under a policy that the call brings. Fails likewise.
  decision try_acquire(key_view key, const any_policy& policy, units cost = 1) {
    return ask(claim(key, policy, cost), intent::acquire, nullptr);
  }
  decision try_acquire(key_view key, const any_policy& policy, units cost, std::error_code& error) {
    return ask(claim(key, policy, cost), intent::acquire, &error);
  }

  /// Whether `cost` would be admitted.
  /// Fails with the store's error: in `error` if given, else as std::system_error.
  decision peek(key_view key, units cost = 1) {
    return ask(claim(key, cost), intent::peek, nullptr);
  }
  decision peek(key_view key, const any_policy& policy, units cost = 1) {
    return ask(claim(key, policy, cost), intent::peek, nullptr);
  }
  decision peek(key_view key, units cost, std::error_code& error) {
    return ask(claim(key, cost), intent::peek, &error);
  }

  /// Like `try_acquire`, for a cost that the receipt can correct afterwards, or for places in
  /// flight. Settling and freeing do not wait for the store, and are sent ahead of this process's
  /// later calls. Throws std::system_error if the store fails.
  receipt try_reserve(key_view key, units estimate = 1) & {
    return try_reserve_all(claim(key, estimate));
  }
  receipt try_reserve(key_view key, const any_policy& policy, units estimate = 1) & {
    return try_reserve_all(claim(key, policy, estimate));
  }

  /// Forgets what `key` has used, for every process. A hold and places in flight stay.
  /// Fails with the store's error: in `error` if given, else as std::system_error.
  void reset(key_view key) { reset_and_block(digest(key), nullptr); }
  void reset(key_view key, std::error_code& error) { reset_and_block(digest(key), &error); }

  /// Completes with `(error_code, joint_decision)`. Fails with the store's error.
  template <class Token>
  auto async_try_acquire(key_view key, units cost, Token&& token) {
    return async_try_acquire_all({claim(key, cost)}, std::forward<Token>(token));
  }

  /// Completes with `(error_code, joint_decision)`. Fails with the store's error.
  template <class Token>
  auto async_peek(key_view key, units cost, Token&& token) {
    return async_peek_all({claim(key, cost)}, std::forward<Token>(token));
  }

  /// Completes with `(error_code, receipt)`. Fails with the store's error.
  template <class Token>
  auto async_try_reserve(key_view key, units estimate, Token&& token) & {
    return async_try_reserve_all({claim(key, estimate)}, std::forward<Token>(token));
  }

  /// Completes with `(error_code, joint_decision)`. Fails with the store's error.
  template <class Token>
  auto async_try_acquire_or_ban(key_view key, time_span ban, units cost, Token&& token) {
    return dripgate::detail::async_ask_as({holding(claim(key, cost), ban)}, intent::acquire_or_ban,
                                          std::forward<Token>(token), &dripgate::detail::as_joint);
  }

  /// Completes with `(error_code, joint_decision)`, of which only the code tells anything.
  /// Fails with the store's error.
  template <class Token>
  auto async_hold_for(key_view key, time_span span, Token&& token) {
    return dripgate::detail::async_ask_as({holding(claim(key, 0), span)}, intent::hold,
                                          std::forward<Token>(token), &dripgate::detail::as_joint);
  }

  /// Completes with `(error_code)`. Fails with the store's error.
  template <class Token>
  auto async_reset(key_view key, Token&& token) {
    const auto start = [this, digested = digest(key)](auto complete) {
      reset_later(digested, std::move(complete));
      return dripgate::detail::ask_guard{};
    };
    return dripgate::detail::async_call<>(start, boost::asio::cancellation_type::terminal,
                                          std::forward<Token>(token));
  }

  /// For `try_acquire_all`, with local claims and up to 100 on limiters of the same store.
  using gate::claim;

  /// For this process. All that was used stays used, and another kind of policy starts afresh.
  using gate::set_policy;

  /// This process's policy.
  using gate::policy;

  // For the library's own parts:

  bool ask_now(dripgate::claim& wanted, intent purpose, std::optional<instant> at,
               decision& answer) override;
  void settle(const dripgate::claim& charged, std::uint64_t actual) override;
  policy_change prepare_policy(const any_policy& next) override;

 private:
  key_digest digest(key_view key) const override;
  any_policy do_policy() const override;
  void check_brought(const any_policy& policy) const override;
  static decision ask(dripgate::claim&& wanted, intent purpose, std::error_code* error);
  void reset_later(key_digest key, const std::function<void(std::error_code)>& handler);
  void reset_and_block(key_digest key, std::error_code* error);

  std::shared_ptr<detail::client> client_;
  std::shared_ptr<detail::shared_limit> limit_;
};

/// A `limiter_set` in the store. Each limit is named by `name`, its kind and its period, so adding,
/// removing or reordering some loses no use of the others.
/// Throws std::invalid_argument for no policy at all, or for two of one kind and period.
limiter_set make_limiter_set(store& shared, text_view name, const std::vector<any_policy>& policies,
                             const limiter_options& options = {});

}  // namespace dripgate::redis
