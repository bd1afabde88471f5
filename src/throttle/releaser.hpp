// Takes each waiter from its arrival to its end: asks the gates when the queue says so, and hands
// it to the store if they cannot answer. It has no lock and no timer, and is told the time.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include <dripgate/throttle.hpp>

#include "forecast.hpp"
#include "store_turns.hpp"
#include "wait_queue.hpp"

namespace dripgate::detail {

class releaser {
 public:
  class host {
   public:
    /// The waiter has ended. `answers` may be empty if it failed.
    virtual void finish(waiter& ended, std::error_code error,
                        std::span<const decision> answers) = 0;

    /// From now on `on_change` must hear of this gate.
    virtual void watch(gate& limit) = 0;

   protected:
    ~host() = default;
  };

  releaser(const throttle_options& options, host& owner, reply_route route);

  std::size_t size() const { return queue_.size() + turns_.out(); }

  /// Charges the claims if that needs no wait, and no one waits at all.
  bool pass_if_idle(std::span<claim> claims, std::span<decision> answers, instant now);

  /// Queues the waiter, whose deadline must be set, or finishes it.
  void arrive(waiter& entrant, instant now);

  /// Takes a waiter out of the queue or back from the store, without finishing it.
  void withdraw(waiter& leaver, instant now);

  /// Does all that is due.
  void advance(instant now);

  /// When `advance` has more to do. With `may_rest`, turns that lie close together are gathered.
  instant next_event(bool may_rest) const;

  /// If a newcomer would stand behind a waiter or a pause, a lower bound on its wait.
  std::optional<std::chrono::nanoseconds> wait_behind(std::span<const claim> claims,
                                                      instant now) const;
  void foresee(std::span<const claim> claims, std::uint64_t flow, std::span<decision> answers,
               instant now) const;

  /// From any thread.
  open_estimates& estimates() { return forecast_.estimates(); }

  /// Some turns may come later than was forecast.
  void note_slip(instant /*now*/) { has_slipped_ = options_->fail_early; }

  void on_change(const gate& changed, std::optional<key_digest> key, instant now);
  void recheck(instant now);
  void pause_until(instant end) { paused_until_ = std::max(paused_until_, end); }

  /// Later waiters are failed at once. Those that wait are for the caller to end.
  void close() { is_closed_ = true; }
  bool is_closed() const { return is_closed_; }

  /// A job has started, or some have ended.
  void take_thread() { ++busy_threads_; }
  void free_threads(std::size_t count, instant now);

  /// `visit` may withdraw the waiter that it is given.
  template <class Visit>
  void for_each(const Visit& visit) {
    queue_.for_each(visit);
    for (waiter* const each : turns_.all_out()) visit(*each);
  }

 private:
  instant arrival_time(instant now) const;
  forecast::outlook outlook_of(const waiter& entrant, instant now) const;
  void review_forecast(instant now);
  void resolve_doubt(const waiter& entrant, const forecast::outlook& ahead);
  void ask(waiting_line& line, instant now);
  void hold(waiting_line& line, const obstacle_list& obstacles, instant now);
  bool on_store_answer(waiter* asker, store_reply reply, instant now);
  bool pass_on(store_reply unwanted, instant now);
  void take_answer(waiter& asker, store_reply reply, instant now);
  void give_up_thread(waiter& holder, instant now);
  void release(waiter& admitted, std::span<const decision> answers, instant at, instant now);
  void refuse(waiter& refused, std::error_code error, std::span<const decision> answers,
              instant now);
  void fail(waiter& failed, std::error_code error, instant now,
            std::chrono::nanoseconds least_wait = std::chrono::nanoseconds{1});

  const throttle_options* options_;
  host* host_;
  wait_queue queue_{options_->fair};
  store_turns turns_;
  forecast forecast_{turns_, options_->fair};

  bool has_slipped_ = false;  // some turns come later than was forecast
  instant next_review_;

  bool is_closed_ = false;
  instant paused_until_;
  std::optional<instant> last_release_;
  instant last_charge_;

  std::size_t busy_threads_ = 0;
  struct {
    instant since;
    instant due;
  } thread_wanted_;  // by the last job that found none free
};

}  // namespace dripgate::detail
