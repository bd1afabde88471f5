// Takes calls to the store in batches, no faster than it answers, and ends each by its deadline.
// Use it only on the transport's thread, except where noted.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "redis/limits/call.hpp"
#include "redis/limits/script.hpp"
#include "redis/transport/transport.hpp"

namespace dripgate::redis::detail {

/// A flood stays in this process, where it fails as overload. Sent on, it would make the store
/// late, which looks like an outage and so would open the gates.
class dispatcher : public std::enable_shared_from_this<dispatcher> {
 public:
  /// Hears once of each call: answered, or with an error and its reason.
  using listener = std::function<void(call&, const outcome&)>;

  dispatcher(std::shared_ptr<transport> link, std::chrono::nanoseconds timeout, bool passes_time);

  /// An empty listener ends the dispatcher's hold on the last.
  void listen(listener on_end) { on_end_ = std::move(on_end); }

  /// From any thread.
  void submit(call_ptr wanted);

  /// Of the last ten seconds or so. From any thread.
  std::chrono::nanoseconds shortest_round_trip() const { return shortest_round_trip_; }

 private:
  using time_point = transport::time_point;

  void take_inbox();
  void flush();
  bool must_gather();
  std::vector<call_ptr> take_what_may_go();
  std::optional<route> route_for(call& wanted) const;
  void send_by_route(const std::vector<call_ptr>& calls);
  void send(std::shared_ptr<const batch> together, bool with_source);
  void on_answer(const std::shared_ptr<const batch>& together, const outcome& answer);
  void refund_late(const call& late);
  void note_round_trip(time_point sent_at);
  void decide_notes_first(const call_ptr& whole);
  void decide_apart(const call_ptr& whole);
  void count_in_flight(const batch& together, int change);
  void end(call& wanted, const outcome& result);
  void fail(const std::vector<call_ptr>& calls, const outcome& fault);
  void watch_deadlines();

  std::shared_ptr<transport> link_;
  std::chrono::nanoseconds timeout_;
  bool passes_time_;
  listener on_end_;

  std::mutex inbox_mutex_;
  std::vector<call_ptr> inbox_;
  bool is_flush_due_ = false;  // so that a new call need not wake the thread

  bool is_surveyed_ = false;
  bool awaits_survey_ = false;
  std::deque<call_ptr> unsent_;
  std::deque<call_ptr> unsent_expendable_;

  int batches_in_flight_ = 0;
  int calls_in_flight_ = 0;
  int expendable_in_flight_ = 0;
  time_point last_sent_at_;
  std::chrono::nanoseconds round_trip_{};
  std::atomic<std::chrono::nanoseconds> shortest_round_trip_{};
  time_point shortest_expires_;
  time_point slots_apart_until_;
  bool is_flushing_ = false;
  bool is_gathering_ = false;

  std::deque<call_ptr> by_deadline_;
  bool is_watching_ = false;
};

}  // namespace dripgate::redis::detail
