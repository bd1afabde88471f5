// Who may ask next, and when: a state machine with no clock, lock or I/O.
//
// A *resource* is what a waiter can lack: one key of one limit, or a thread. Waiters that need the
// same resources stand in one *line*, and only its head asks. A line that was refused is *parked*
// on the resource that it lacks, and may ask only if no earlier waiter is parked on any that it
// needs. So a waiter held by its own key delays no other key, and those held by a limit that they
// share go in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>

#include <boost/container/small_vector.hpp>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include <dripgate/detail/throttle/waiter.hpp>

#include "resource.hpp"

namespace dripgate::detail {

struct parking : boost::intrusive::set_base_hook<> {
  parking(const obstacle& on, waiting_line& parked)
      : resource{on.resource}, refill_time{on.refill_time}, line{&parked} {}

  resource_id resource;
  std::chrono::nanoseconds refill_time;
  waiting_line* line;
};

struct waiting_line {
  std::uint64_t id = 0;
  boost::intrusive::list<waiter> waiters;
  std::uint64_t turn = 0;  // its head's number
  instant due;             // while `scheduled`
  boost::intrusive::set_member_hook<> scheduled;

  boost::container::small_vector<parking, 1> spots;  // the first is what it waits for
  int switches = 0;                                  // how often that changed, for this head
  waiter* last_put_back = nullptr;
};

class wait_queue {
 public:
  std::size_t size() const { return size_; }

  /// If a newcomer with these claims would have anyone ahead of it, when that one next asks.
  std::optional<instant> ahead_of(std::span<const claim> claims) const;

  /// Whether anyone is ahead of a waiter that has stepped out.
  bool has_earlier(const waiter& outside) const;

  /// The head of that waiter's line, if it came earlier and has the same costs.
  waiter* earlier_twin(const waiter& outside);

  /// Gives the waiter its number. Says whether it begins a line.
  bool push(waiter& entrant);

  /// Returns a waiter that has stepped out to the place that its number gives it.
  void put_back(waiter& outside, instant now);

  /// The next in its line may ask as of `at`.
  void remove(waiter& leaver, instant at);

  /// Call it at `next_turn()`. Gives the line whose head should ask, as of the line's `due`, or
  /// null if that line had to yield. Then the head must be removed, or the line held.
  waiting_line* next_to_ask();

  /// Parks the line until the last obstacle ends, or until that resource is woken.
  void hold(waiting_line& line, std::span<const obstacle> obstacles, instant now);

  /// Lets the first line on a resource, or on each, ask again.
  void wake(resource_id resource, instant at);
  void wake_all(instant at);

  /// The waiter whose deadline comes first, if that is no later than `time`.
  waiter* expired_by(instant time) const;

  /// The waiter with this deadline and number, if it still is here.
  waiter* find(instant deadline, std::uint64_t number) const;

  instant next_turn() const;
  instant next_deadline() const;

  /// `visit` may remove the waiter that it is given.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (auto line = lines_.begin(); line != lines_.end();) {
      auto& waiters = (line++)->second.waiters;
      auto each = waiters.begin();
      for (std::size_t left = waiters.size(); left > 0; --left) visit(*each++);
    }
  }

 private:
  struct by_resource {
    using type = std::pair<resource_id, std::uint64_t>;
    type operator()(const parking& spot) const { return {spot.resource, spot.line->turn}; }
  };
  struct by_due {
    using type = std::pair<instant, std::uint64_t>;
    type operator()(const waiting_line& line) const { return {line.due, line.turn}; }
  };
  using scheduled_hook =
      boost::intrusive::member_hook<waiting_line, boost::intrusive::set_member_hook<>,
                                    &waiting_line::scheduled>;

  const parking* first_on(resource_id resource) const;
  const parking* blocker_of(std::span<const claim> claims, std::uint64_t turn) const;
  waiting_line& link(waiter& entrant);
  void head_changed(waiting_line& line, instant at);
  void park(waiting_line& line, const obstacle& worst, std::span<const obstacle> all, instant at);
  void unpark(waiting_line& line, instant at);
  void schedule(waiting_line& line, instant due);
  void unschedule(waiting_line& line);

  std::unordered_map<std::uint64_t, waiting_line> lines_;
  boost::intrusive::multiset<parking, boost::intrusive::key_of_value<by_resource>> parked_;
  boost::intrusive::multiset<waiting_line, scheduled_hook, boost::intrusive::key_of_value<by_due>>
      scheduled_;
  std::set<std::tuple<instant, std::uint64_t, waiter*>> deadlines_;
  std::size_t size_ = 0;
  std::uint64_t next_number_ = 0;
};

}  // namespace dripgate::detail
