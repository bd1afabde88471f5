// One caller in a throttle's queue, whichever way it waits.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <system_error>

#include <boost/asio/cancellation_type.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/intrusive/list_hook.hpp>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/demand.hpp>
#include <dripgate/gate.hpp>
#include <dripgate/receipt.hpp>

namespace dripgate::detail {

struct waiting_line;
struct fair_group;

/// The part of a throttle that its waiters, receipts and wrapped work keep alive.
class scheduler;
class waiter;

/// Queues `entrant`, or finishes it at once.
void enqueue(scheduler& owner, waiter& entrant, const wait_limit& limit);

/// Finishes `target` as cancelled, if it still waits.
struct stop_canceller {
  std::shared_ptr<scheduler> owner;
  waiter* target;

  void operator()() const;
};

/// The same, for a cancellation slot, which may be used or destroyed on any thread, before or after
/// the waiter ends. The two point to each other, under the throttle's lock, until either goes.
class slot_canceller {
 public:
  slot_canceller(const std::shared_ptr<scheduler>& owner, waiter& target);
  slot_canceller(const slot_canceller&) = delete;
  slot_canceller& operator=(const slot_canceller&) = delete;
  ~slot_canceller();

  void operator()(boost::asio::cancellation_type kind);

 private:
  friend class waiter;
  std::weak_ptr<scheduler> owner_;
  std::atomic<waiter*> target_;
};

class waiter : public boost::intrusive::list_base_hook<
                   boost::intrusive::link_mode<boost::intrusive::normal_link>> {
 public:
  waiter() = default;
  waiter(const waiter&) = delete;
  waiter& operator=(const waiter&) = delete;
  virtual ~waiter() = default;

  /// Called once, under the throttle's lock, so it only hands the outcome over and runs none of
  /// the user's code. The throttle does not touch the waiter afterwards.
  virtual void finish(scheduler& owner, std::error_code error,
                      std::span<const decision> answers) = 0;

  /// What must still exist when it is finished, if anything.
  virtual boost::asio::execution_context* context() const { return nullptr; }

  /// Called in place of `finish`, without the lock, if that context ends first.
  virtual void discard() {}

  /// What most waiters do without, and so lies apart.
  struct extras {
    std::optional<std::stop_callback<stop_canceller>> on_stop;
    instant arrived;  // if its caller told

    // In a fair order:
    std::uint64_t flow = 0;
    std::uint32_t weight = 1;
    fair_group* group = nullptr;
    std::optional<double> round;  // from when it first heads its line

    // While it waits for places in flight:
    std::uint64_t lacks = 0;   // a resource
    std::uint64_t lacked = 0;  // before that
    int switches = 0;
    instant keeps_until;
  };

  extras& more() { return more_ ? *more_ : *(more_ = std::make_unique<extras>()); }
  std::uint64_t flow() const { return more_ ? more_->flow : 0; }
  instant arrived() const { return more_ ? more_->arrived : instant{}; }
  double round() const { return more_ ? more_->round.value_or(0) : 0; }

  void ask_for(request wanted) {
    claims = std::move(wanted.claims);
    if (wanted.flow == 0 && wanted.weight == 1) return;
    more().flow = wanted.flow;
    more().weight = wanted.weight;
  }

  void obey(const wait_limit& limit, scheduler& owner);
  void part_from_slot();

  // What it asks:
  claim_list claims;
  instant deadline = instant::max();
  bool needs_thread : 1 = false;
  bool takes_receipt : 1 = false;

  // Where it stands, under the throttle's lock:
  bool is_cancelled : 1 = false;
  bool is_waiting : 1 = false;
  bool needs_store : 1 = false;
  bool was_sent : 1 = false;        // to the store
  bool holds_thread : 1 = false;    // while the store is asked
  bool is_counted : 1 = false;      // in the forecast
  std::uint32_t binding_index = 0;  // of the claim that the forecast expects to hold it
  instant since;                    // the earliest instant at which it may be charged
  waiting_line* line = nullptr;     // null unless it is queued
  std::uint64_t number = 0;         // in order of arrival

 private:
  friend class slot_canceller;
  std::unique_ptr<extras> more_;
  slot_canceller* in_slot_ = nullptr;
};

receipt make_receipt(scheduler& owner, const claim_list& claims, std::span<const decision> answers);

}  // namespace dripgate::detail
