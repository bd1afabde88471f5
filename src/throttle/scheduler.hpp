// What the releaser needs from the world: a lock, a clock, a timer, threads for jobs, and an end.
// Safe from any thread.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include <dripgate/detail/context_watch.hpp>
#include <dripgate/detail/process_mark.hpp>
#include <dripgate/throttle.hpp>

#include "job_pool.hpp"
#include "own_limits.hpp"
#include "recent_keys.hpp"
#include "releaser.hpp"
#include "wakeup.hpp"

namespace dripgate::detail {

/// Gates are asked only under the lock, and only for a waiter that is still there. So once a waiter
/// has ended, or the throttle is closed, its gates may go.
class scheduler final : public context_user,
                        public gate_watcher,
                        public releaser::host,
                        public std::enable_shared_from_this<scheduler> {
 public:
  static std::shared_ptr<scheduler> make(const std::vector<limit_source>& limits,
                                         throttle_options options, clock_ref clock);
  scheduler(const std::vector<limit_source>& limits, throttle_options options, clock_ref clock);

  const own_limits& limits() const { return limits_; }
  const boost::asio::any_io_executor& executor() const { return options_.executor; }
  bool is_fair() const { return options_.fair; }

  /// In the child of a fork, which lacks its threads, and where its lock may be held for ever.
  bool is_inherited() const { return made_in_.is_inherited(); }

  /// Runs `change(releaser, now)` under the lock, and then lets the queue move.
  template <class Change>
  void update(const Change& change) {
    if (is_inherited()) return;
    std::unique_lock hold{mutex_};
    const instant now = limits_.clock().now();
    change(waiters_, now);
    advance(now, hold);
  }

  /// Gives `look(releaser, now)`, which must leave the queue as it is.
  template <class Look>
  auto inspect(const Look& look) {
    const std::lock_guard hold{mutex_};
    return look(waiters_, limits_.clock().now());
  }

  std::size_t waiting();
  void enqueue(waiter& entrant, const wait_limit& limit);
  void pause_for(time_span span);
  void close();
  void await_jobs() { pool_->drain(); }

  receipt make_receipt(const claim_list& claims, std::span<const decision> answers);

  // Under the lock:
  void cancel(waiter& target, std::error_code error, instant now);
  void start_or_fail(std::unique_ptr<job> work, std::error_code error);

 private:
  void advance(instant now, std::unique_lock<std::mutex>& hold);
  void finish(waiter& ended, std::error_code error, std::span<const decision> answers) override;
  void watch(gate& limit) override;
  void on_change(gate& changed, std::optional<key_digest> key) override;
  void leave(boost::asio::execution_context& ending) override;
  reply_route route_of_replies();

  process_mark made_in_;
  throttle_options options_;
  own_limits limits_;
  std::shared_ptr<job_pool> pool_;

  std::mutex mutex_;
  releaser waiters_{options_, *this, route_of_replies()};
  recent_keys recent_keys_{limits_.gates()};
  std::optional<wakeup> timer_;                         // empty once closed
  std::optional<work_on<asio::any_io_executor>> work_;  // while anyone waits, timer or not
  std::set<boost::asio::execution_context*> contexts_;  // that are watched
  const gate* watched_own_limit_ = nullptr;
  std::vector<std::pair<std::unique_ptr<job>, std::error_code>> jobs_to_fail_;
};

}  // namespace dripgate::detail
