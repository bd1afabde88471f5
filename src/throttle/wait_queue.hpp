// Who may ask next, and when: a state machine with no clock, lock or I/O.
//
// Waiters that claim the same keys of the same limits stand in one *line*, and only its head asks.
// Each key of each limit is a *lane*. A line that was refused is parked on the lane that refused
// it, and a line may ask only if no earlier waiter is parked on any lane that it needs. So a waiter
// held by its own key delays no other key, and those held by a shared limit go in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include <dripgate/throttle/waiter.hpp>

namespace dripgate::detail {

using lane_id = std::uint64_t;

/// The lane of those that wait for a free thread.
inline constexpr lane_id thread_lane = 0;

lane_id lane_of(const claim& wanted);

struct waiting_line {
  std::uint64_t id = 0;
  boost::intrusive::list<queue_entry> waiters;
  std::uint64_t turn = 0;  // its head's number
  lane_id lane = 0;        // while `parked`
  instant due;             // while `scheduled`
  bool asking = false;     // an answer is on its way, so it must stay even when empty

  boost::intrusive::set_member_hook<> parked;
  boost::intrusive::set_member_hook<> scheduled;
};

class wait_queue {
 public:
  std::size_t size() const { return size_; }

  /// If a newcomer with these claims would have anyone ahead of it, when that one next asks.
  std::optional<instant> ahead_of(std::span<const claim> claims) const;

  void push(queue_entry& entry);
  void remove(queue_entry& entry, instant now);

  /// Call it at `next_turn()`. Gives the line whose head should ask, as of the line's `due`, or
  /// null if that line had to yield. One of `pass`, `hold` and `drop` must follow, at once or
  /// later.
  waiting_line* next_to_ask();

  /// Takes the head out, and lets the next ask as of `at`.
  void pass(waiting_line& line, instant at);

  /// Parks the line until `until`, or until the lane is woken.
  void hold(waiting_line& line, lane_id lane, instant until);

  /// Ends an ask whose head has left in the meantime.
  void drop(waiting_line& line, instant at);

  /// Lets the first line on a lane, or on every lane, ask again.
  void wake(lane_id lane, instant at);
  void wake_all(instant at);

  /// The waiter whose deadline comes first, if that is no later than `time`.
  queue_entry* expired_by(instant time) const;

  instant next_turn() const;
  instant next_deadline() const;

  /// `visit` may remove the waiter that it is given.
  template <class Visit>
  void for_each(const Visit& visit) {
    std::vector<queue_entry*> all;
    all.reserve(size_);
    for (auto& [id, line] : lines_) {
      for (queue_entry& entry : line.waiters) all.push_back(&entry);
    }
    for (queue_entry* const entry : all) visit(*entry);
  }

 private:
  struct by_lane {
    using type = std::pair<lane_id, std::uint64_t>;
    type operator()(const waiting_line& line) const { return {line.lane, line.turn}; }
  };
  struct by_due {
    using type = std::pair<instant, std::uint64_t>;
    type operator()(const waiting_line& line) const { return {line.due, line.turn}; }
  };
  template <auto Hook, class Key>
  using line_set = boost::intrusive::multiset<
      waiting_line,
      boost::intrusive::member_hook<waiting_line, boost::intrusive::set_member_hook<>, Hook>,
      boost::intrusive::key_of_value<Key>>;

  const waiting_line* first_on(lane_id lane) const;
  const waiting_line* blocker_of(std::span<const claim> claims, std::uint64_t turn) const;
  void unlink(queue_entry& entry);
  void head_changed(waiting_line& line, instant at);
  void park(waiting_line& line, lane_id lane, instant at);
  void unpark(waiting_line& line, instant at);
  void schedule(waiting_line& line, instant due);
  void unschedule(waiting_line& line);

  std::unordered_map<std::uint64_t, waiting_line> lines_;
  line_set<&waiting_line::parked, by_lane> parked_;
  line_set<&waiting_line::scheduled, by_due> scheduled_;
  std::set<std::tuple<instant, std::uint64_t, queue_entry*>> deadlines_;
  std::size_t size_ = 0;
  std::uint64_t next_number_ = 0;
};

}  // namespace dripgate::detail
