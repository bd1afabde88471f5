// Drives the wait queue: it supplies the lock, the clock, the timer and the gates' answers.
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
#include "wait_queue.hpp"
#include "wakeup.hpp"

namespace dripgate::detail {

class scheduler final : public context_user, public std::enable_shared_from_this<scheduler> {
 public:
  static std::shared_ptr<scheduler> make(const std::vector<limit_source>& limits,
                                         throttle_options options, clock_ref clock);
  scheduler(const std::vector<limit_source>& limits, throttle_options options, clock_ref clock);

  std::span<gate* const> limits() const { return limits_; }
  const boost::asio::any_io_executor& executor() const { return options_.executor; }

  /// In the child of a fork, which lacks its threads, and where its lock may be held for ever.
  bool is_inherited() const { return made_in_.is_inherited(); }

  /// Throws std::invalid_argument unless it can be asked as of this throttle's instants.
  void check_clock_of(const gate& limit) const {
    if (!limit.is_remote() && limit.clock().manual() != clock_.manual()) reject_other_clock();
  }

  /// Charges the claims if that needs no wait, and no one waits at all.
  bool pass_if_idle(std::span<claim> claims, joint_decision& answer);

  void enqueue(waiter& entrant, const wait_limit& limit);
  void cancel(waiter& target);
  void cancel(slot_canceller& through);
  void forget(slot_canceller& ending);
  void leave(boost::asio::execution_context& ending) override;

  /// Under the lock, from `job::finish`.
  void start_or_fail(std::unique_ptr<job> work, std::error_code error);

  std::optional<std::chrono::nanoseconds> held_for(std::span<const claim> claims);
  std::size_t waiting();
  void wake(std::span<const claim> refunded);
  void recheck();
  void pause_for(std::chrono::nanoseconds span);
  void close();
  void await_jobs() { pool_->drain(); }

 private:
  /// An ask of a remote gate, whose head may leave before the answer comes.
  struct remote_ask {
    waiting_line* line;
    std::uint64_t turn;
    std::uint64_t changes;
    bool holds_thread;
    claim_list claims;
  };

  /// Runs `change(now)` under the lock and lets the queue move. What may run the user's code or
  /// call back follows, without the lock.
  template <class Change>
  void update(const Change& change);

  [[noreturn]] static void reject_other_clock();
  std::error_code reason_to_turn_away(waiter& entrant, const wait_limit& limit) const;
  instant arrival_time(instant now) const;
  instant end_of_rest() const;
  void advance(instant now);
  void ask(waiting_line& line, instant now);
  void send(remote_ask asked);
  void apply_answer(waiting_line& line, const joint_decision& answer, instant at, instant now);
  void fail(queue_entry& entry, std::error_code error, instant now);
  void finish(waiter& ended, std::error_code error, const joint_decision& answer = {});
  static void part_from_slot(waiter& target);
  void free_thread(instant now);

  process_mark made_in_;
  throttle_options options_;
  clock_ref clock_;
  std::vector<std::unique_ptr<gate>> owned_;
  std::vector<gate*> limits_;
  std::shared_ptr<job_pool> pool_;

  std::mutex mutex_;
  wait_queue queue_;
  std::optional<wakeup> timer_;                         // empty once closed
  std::optional<work_on<asio::any_io_executor>> work_;  // while anyone waits, timer or not
  instant paused_until_;
  std::optional<instant> last_release_;
  instant last_charge_;
  std::size_t busy_threads_ = 0;
  struct {
    instant since;
    instant due;
  } thread_wanted_;  // by the last job that found none free

  std::set<boost::asio::execution_context*> contexts_;  // that are watched
  std::uint64_t changes_ = 0;  // refunds and new policies, which outdate a refusal on its way
  bool is_sending_ = false;
  std::vector<remote_ask> asks_to_send_;
  std::vector<std::pair<std::unique_ptr<job>, std::error_code>> jobs_to_fail_;
};

}  // namespace dripgate::detail
