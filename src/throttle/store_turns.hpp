// The waiters whose turn a store has to confirm. While its ask is on its way, a waiter is *out* of
// the queue, so those behind it can follow in the same round trip. It has no clock or lock.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include <dripgate/detail/remote.hpp>
#include <dripgate/detail/throttle/waiter.hpp>

#include "resource.hpp"
#include "store_view.hpp"

namespace dripgate::detail {

struct store_reply {
  std::error_code error;
  std::span<const claim> claims;
  std::span<const decision> answers;
};

/// Says whether anyone took the answer.
using reply_handler = std::function<bool(store_reply, instant now)>;

/// Makes the handler of an ask, which runs `then` under the throttle's lock.
using reply_route = std::function<answer_handler(reply_handler then)>;

inline bool needs_store(std::span<const claim> claims) {
  return std::ranges::any_of(claims, [](const claim& each) { return each.limit->remote(); });
}

class store_turns {
 public:
  /// Gets each answer, with the waiter if it is still there and is now back in the caller's hands.
  /// It says whether anyone took it.
  using listener = std::function<bool(waiter*, store_reply, instant now)>;

  store_turns(reply_route route, listener on_answer)
      : route_{std::move(route)}, on_answer_{std::move(on_answer)} {}

  /// From the arrival of a waiter that `needs_store` to its end, whether it is out then or not.
  void join(const waiter& entrant);
  void leave(waiter& leaver);

  std::size_t out() const { return out_.size(); }
  std::vector<waiter*> all_out() const;
  const store_view* view_of(const claim& wanted) const;

  /// The first of its line who is out, if that one came before it.
  const waiter* earlier_out(const waiter& asker) const;

  /// A timeout of less than a round trip leaves no time to learn anything, so such a waiter is
  /// simply sent, once.
  bool has_one_try(const waiter& asker) const;

  /// Why it is too early to ask for this waiter, if it is.
  obstacle_list obstacles(const waiter& head, instant now) const;

  /// Notes a refusal that needed no round trip.
  void note_refusal(waiter& head, std::span<const decision> answers, instant now);

  /// Unless it returns an error, the waiter is now out.
  std::error_code ask(waiter& head, instant now);

  /// For a waiter that was just refused, and that no one is ahead of. If other processes keep
  /// passing it over, it books its turn, and is out again.
  bool book_if_passed_over(waiter& refused, std::span<const decision> answers, instant now);

  /// When a booked turn comes, or the wait for an answer ends.
  instant next_alarm() const { return alarms_.empty() ? instant::max() : alarms_.begin()->first; }

  /// Call it at `next_alarm()`. The listener may hear of a timeout, or of a booking that a pause
  /// has made worthless, as a refusal.
  void ring(bool is_paused, instant now);

  /// After a refund or a reset of `key`, or without one a new policy.
  void outdate(const gate& changed, std::optional<key_digest> key);

  /// Asks about `cost` without charging it, if there is room on the way. `then` gets the time when
  /// it will fit.
  void peek(claim wanted, std::function<void(instant fits_at, instant now)> then);

 private:
  enum class step : std::uint8_t { asking, booking, confirming };

  struct booking {
    std::size_t index = 0;  // of the claim
    claim charged;
    instant turn = instant::max();
  };

  /// From a waiter's first ask or refusal.
  struct record {
    waiter* asker = nullptr;
    std::optional<std::uint64_t> ask_number;  // while one is on its way
    instant alarm = instant::max();
    ask_guard guard;
    instant told = instant::max();  // by its last refusal
    int passed_over = 0;
    std::optional<std::size_t> only_refuser;  // of its last ask
    std::optional<booking> booked;
  };

  struct shared_view {
    store_view view;
    const gate* limit;
    bool is_brought = false;  // its policy
    std::size_t users = 0;    // waiters and asks
    bool is_booked = false;   // one booking at a time is enough to end the starving
  };

  struct ticket {
    std::uint64_t waiter_number;
    std::uint64_t ask_number;
    step purpose;
    instant sent_at;
    bool is_alone;  // or else it may be refused for this throttle's own asks ahead of it
  };

  /// Its line, and where it stands in that.
  using position = std::tuple<std::uint64_t, instant, std::uint64_t>;

  static position position_of(const waiter& asker);
  record& trade_with_earlier(record& admitted);
  std::error_code send(record& asking, std::span<const claim> claims, step purpose, instant now);
  bool on_reply(const ticket& asked, store_reply reply, instant now);
  void update_views(const ticket& asked, store_reply reply, instant now);
  instant turn_after(const claim& wanted, const decision& answer, instant now) const;
  void confirm(record& booked, instant now);
  void step_back_in(record& own);
  void hand_back(record& ended, store_reply reply, instant now);
  void set_alarm(record& of, instant due);
  void drop_view(const claim& wanted);
  std::chrono::nanoseconds grace() const;

  reply_route route_;
  listener on_answer_;
  std::unordered_map<resource_id, shared_view> views_;
  std::unordered_map<std::uint64_t, record> records_;  // by the waiter's number
  std::set<std::pair<instant, std::uint64_t>> alarms_;
  std::set<position> out_;
  std::unordered_map<std::uint64_t, std::uint64_t> traded_;  // from an ask to its new waiter
  std::size_t on_their_way_ = 0;
  std::uint64_t next_ask_ = 0;
  std::chrono::nanoseconds last_round_trip_{};
};

}  // namespace dripgate::detail
