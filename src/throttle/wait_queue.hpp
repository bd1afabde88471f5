// Who may ask next, and when: a state machine with no clock, lock or I/O.
//
// A *resource* is what a waiter can lack: one key of one limit, or a thread. Waiters of one
// priority that need the same resources stand in one *line*, and only its head asks. A line that
// was refused is *parked* on the resource that it lacks, and may ask only if no line of a better
// *rank* is parked on any that it needs. So a waiter held by its own key delays no other key, and
// those held by a limit that they share go in order.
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

#include "fair_turns.hpp"
#include "resource.hpp"

namespace dripgate::detail {

struct parking : boost::intrusive::set_base_hook<> {
  parking(const obstacle& on, waiting_line& parked)
      : resource{on.resource}, refill_time{on.refill_time}, line{&parked} {}

  resource_id resource;
  std::chrono::nanoseconds refill_time;
  waiting_line* line;
};

/// The lowest goes first.
struct rank {
  static rank of(const waiter& asker) {
    return {-priority_of(span_of(asker.claims)), asker.round(), asker.arrived(), asker.number};
  }

  bool operator<(const rank& other) const {
    return std::tie(lowness, round, arrived, number) <
           std::tie(other.lowness, other.round, other.arrived, other.number);
  }

  int lowness = 0;
  double round = 0;
  instant arrived;
  std::uint64_t number = 0;
};

struct waiting_line {
  std::uint64_t id = 0;
  boost::intrusive::list<waiter> waiters;
  rank turn;    // its head's
  instant due;  // while `scheduled`
  boost::intrusive::set_member_hook<> scheduled;

  boost::container::small_vector<parking, 1> spots;  // the first is what it waits for
  int switches = 0;                                  // how often that changed, for this head
  waiter* last_inserted = nullptr;
};

class wait_queue {
 public:
  explicit wait_queue(bool is_fair) : is_fair_{is_fair} {}

  std::size_t size() const { return size_; }

  /// If a newcomer with these claims would have anyone ahead of it, when that one next asks.
  std::optional<instant> ahead_of(std::span<const claim> claims) const;

  /// Whether anyone is ahead of a waiter that has stepped out.
  bool has_earlier(const waiter& outside) const;

  /// The head of that waiter's line, if it came earlier and asks the same.
  waiter* earlier_twin(const waiter& outside);

  /// A line's head that asks just this, and needs no thread. Their gates may be gone.
  waiter* head_asking(std::span<const claim> claims);

  /// Whether it tells an earlier arrival than one who is in its line.
  bool would_pass(const waiter& entrant) const;

  /// Gives the waiter its number. Says whether it begins a line.
  bool push(waiter& entrant);

  /// Returns a waiter that has stepped out to the place that its arrival gives it.
  void put_back(waiter& outside, instant now);

  /// Before `remove`, if the waiter leaves to be admitted or to ask the store.
  void note_served(waiter& served) const {
    if (is_fair_) fair_turns::note_served(served);
  }

  /// The waiter has ended, and is in no line.
  void forget(waiter& ended) {
    if (is_fair_) turns_.leave(ended);
  }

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

  /// Lines that were due before then are due together, and so go by rank.
  void postpone_until(instant time);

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
    bool operator()(const parking& one, const parking& other) const {
      return one.resource != other.resource ? one.resource < other.resource
                                            : one.line->turn < other.line->turn;
    }
    bool operator()(const parking& spot, resource_id resource) const {
      return spot.resource < resource;
    }
  };
  struct by_due {
    bool operator()(const waiting_line& one, const waiting_line& other) const {
      return one.due != other.due ? one.due < other.due : one.turn < other.turn;
    }
  };
  using scheduled_hook =
      boost::intrusive::member_hook<waiting_line, boost::intrusive::set_member_hook<>,
                                    &waiting_line::scheduled>;

  const parking* first_on(resource_id resource) const;
  const parking* blocker_of(std::span<const claim> claims, const rank& turn) const;
  waiting_line& insert(waiter& entrant, instant at);
  void head_changed(waiting_line& line, instant at);
  void park(waiting_line& line, const obstacle& worst, std::span<const obstacle> all, instant at);
  void hold_for_places(waiting_line& line, const obstacle& worst, std::span<const obstacle> all,
                       instant now);
  void unpark(waiting_line& line, instant at);
  void schedule(waiting_line& line, instant due);
  void unschedule(waiting_line& line);

  bool is_fair_;
  fair_turns turns_;
  std::unordered_map<std::uint64_t, waiting_line> lines_;
  boost::intrusive::multiset<parking, boost::intrusive::compare<by_resource>> parked_;
  boost::intrusive::multiset<waiting_line, scheduled_hook, boost::intrusive::compare<by_due>>
      scheduled_;
  std::set<std::tuple<instant, std::uint64_t, waiter*>> deadlines_;
  std::size_t size_ = 0;
  std::uint64_t next_number_ = 0;
};

}  // namespace dripgate::detail
