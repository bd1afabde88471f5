#include "wait_queue.hpp"

#include <algorithm>
#include <limits>

namespace dripgate::detail {
namespace {

/// Jobs have lines of their own, or one that waits for a thread would hold up a caller that has
/// one. That caller may be the very job whose thread it waits for.
bool came_before(const waiter& one, const waiter& other) {
  return std::pair{one.arrived(), one.number} < std::pair{other.arrived(), other.number};
}

}  // namespace

std::optional<instant> wait_queue::ahead_of(std::span<const claim> claims) const {
  if (lines_.empty()) return std::nullopt;
  const auto own = lines_.find(line_of(claims, 0));
  const waiting_line* ahead = own == lines_.end() ? nullptr : &own->second;
  const rank last{-priority_of(claims), std::numeric_limits<double>::infinity(), {}, 0};
  if (const parking* const blocker = ahead ? nullptr : blocker_of(claims, last)) {
    ahead = blocker->line;
  }
  if (ahead == nullptr) return std::nullopt;
  if (!ahead->spots.empty()) ahead = first_on(ahead->spots.front().resource)->line;
  return ahead->scheduled.is_linked() ? ahead->due : instant{};
}

bool wait_queue::has_earlier(const waiter& outside) const {
  const auto own = lines_.find(id_of_line(outside));
  return (own != lines_.end() && came_before(own->second.waiters.front(), outside)) ||
         blocker_of(span_of(outside.claims), rank::of(outside)) != nullptr;
}

waiter* wait_queue::earlier_twin(const waiter& outside) {
  const auto own = lines_.find(id_of_line(outside));
  if (own == lines_.end()) return nullptr;
  waiter& head = own->second.waiters.front();
  return came_before(head, outside) && asks_the_same(span_of(head.claims), span_of(outside.claims))
             ? &head
             : nullptr;
}

waiter* wait_queue::head_asking(std::span<const claim> claims) {
  const auto own = lines_.find(line_of(claims, 0));
  if (own == lines_.end()) return nullptr;
  waiter& head = own->second.waiters.front();
  return !head.needs_thread && asks_the_same(span_of(head.claims), claims) ? &head : nullptr;
}

bool wait_queue::would_pass(const waiter& entrant) const {
  if (entrant.arrived() == instant{}) return false;
  const auto own = lines_.find(id_of_line(entrant));
  return own != lines_.end() && entrant.arrived() < own->second.waiters.back().arrived();
}

bool wait_queue::push(waiter& entrant) {
  entrant.number = next_number_++;
  if (is_fair_) turns_.join(entrant);
  return insert(entrant, entrant.since).waiters.size() == 1;
}

void wait_queue::put_back(waiter& outside, instant now) { insert(outside, now); }

void wait_queue::remove(waiter& leaver, instant at) {
  waiting_line& line = *std::exchange(leaver.line, nullptr);
  const bool was_head = &line.waiters.front() == &leaver;
  line.waiters.erase(line.waiters.iterator_to(leaver));
  if (line.last_inserted == &leaver) line.last_inserted = nullptr;
  --size_;
  if (leaver.deadline != instant::max())
    deadlines_.erase({leaver.deadline, leaver.number, &leaver});
  if (was_head) head_changed(line, at);
}

waiting_line* wait_queue::next_to_ask() {
  waiting_line& line = *scheduled_.begin();
  unschedule(line);
  const parking* const blocker = blocker_of(span_of(line.waiters.front().claims), line.turn);
  if (blocker == nullptr) return &line;
  const waiting_line& ahead = *blocker->line;
  park(line, {blocker->resource, ahead.scheduled.is_linked() ? ahead.due : instant::max()}, {},
       line.due);
  return nullptr;
}

void wait_queue::hold(waiting_line& line, std::span<const obstacle> obstacles, instant now) {
  const obstacle& worst = *std::ranges::max_element(obstacles, {}, &obstacle::until);
  if (worst.is_open_ended && line.waiters.front().claims.size() > 1) {
    return hold_for_places(line, worst, obstacles, now);
  }
  park(line, worst, obstacles, std::min(line.due, now));
  if (worst.until != instant::max()) schedule(line, worst.until);
}

/// No one knows how long a place takes. So a waiter that has lost one limit's while it waited for
/// another's, and then the other way round, keeps the last for a time that doubles with each loss.
/// One that is simply stuck behind a long call keeps nothing from others.
void wait_queue::hold_for_places(waiting_line& line, const obstacle& worst,
                                 std::span<const obstacle> all, instant now) {
  constexpr int most_doublings = 16;
  waiter::extras& own = line.waiters.front().more();
  const bool still_lacks = std::ranges::any_of(
      all, [&](const obstacle& each) { return each.resource == own.lacks && each.until > now; });
  if (!still_lacks) {
    own.lacked = std::exchange(own.lacks, worst.resource);
    own.switches = std::min(own.switches + 1, most_doublings);
    if (own.switches > 2) own.keeps_until = now + std::chrono::milliseconds{4 << own.switches};
  }
  const bool keeps = now < own.keeps_until && own.lacked != own.lacks;
  unpark(line, std::min(line.due, now));
  line.spots.emplace_back(obstacle{own.lacks}, line);
  if (keeps) line.spots.emplace_back(obstacle{own.lacked}, line);
  for (parking& each : line.spots) parked_.insert(each);
  schedule(line, keeps ? std::min(worst.until, own.keeps_until) : worst.until);
}

void wait_queue::wake(resource_id resource, instant at) {
  const parking* const first = first_on(resource);
  if (first == nullptr) return;
  if (!first->line->scheduled.is_linked() || at < first->line->due) schedule(*first->line, at);
}

void wait_queue::wake_all(instant at) {
  for (const parking& spot : parked_) wake(spot.resource, at);
}

void wait_queue::postpone_until(instant time) {
  while (next_turn() < time) schedule(*scheduled_.begin(), time);
}

waiter* wait_queue::expired_by(instant time) const {
  return next_deadline() <= time ? std::get<waiter*>(*deadlines_.begin()) : nullptr;
}

waiter* wait_queue::find(instant deadline, std::uint64_t number) const {
  const auto found = deadlines_.lower_bound({deadline, number, nullptr});
  const bool is_here = found != deadlines_.end() && std::get<std::uint64_t>(*found) == number;
  return is_here ? std::get<waiter*>(*found) : nullptr;
}

instant wait_queue::next_turn() const {
  return scheduled_.empty() ? instant::max() : scheduled_.begin()->due;
}

instant wait_queue::next_deadline() const {
  return deadlines_.empty() ? instant::max() : std::get<instant>(*deadlines_.begin());
}

const parking* wait_queue::first_on(resource_id resource) const {
  const auto first = parked_.lower_bound(resource, by_resource{});
  return first != parked_.end() && first->resource == resource ? &*first : nullptr;
}

const parking* wait_queue::blocker_of(std::span<const claim> claims, const rank& turn) const {
  for (const claim& wanted : claims) {
    const parking* const first = wanted.cost == 0 ? nullptr : first_on(resource_of(wanted));
    if (first != nullptr && first->line->turn < turn) return first;
  }
  return nullptr;
}

waiting_line& wait_queue::insert(waiter& entrant, instant at) {
  const std::uint64_t id = id_of_line(entrant);
  waiting_line& line = lines_[id];
  line.id = id;
  entrant.line = &line;
  ++size_;
  if (entrant.deadline != instant::max()) {
    deadlines_.emplace(entrant.deadline, entrant.number, &entrant);
  }

  // Its place is mostly at the back. Those that return come in order, each behind the last.
  auto& waiters = line.waiters;
  auto from_back = waiters.end();
  if (!waiters.empty() && came_before(entrant, waiters.back())) {
    waiter* const last = std::exchange(line.last_inserted, &entrant);
    auto from_front = last != nullptr && came_before(*last, entrant) ? waiters.iterator_to(*last)
                                                                     : waiters.begin();
    for (; came_before(*from_front, entrant) && came_before(entrant, *std::prev(from_back));
         --from_back) {
      ++from_front;
    }
    if (!came_before(*from_front, entrant)) from_back = from_front;
  }
  waiters.insert(from_back, entrant);
  if (&waiters.front() == &entrant) head_changed(line, at);
  return line;
}

/// The line is no longer parked, since nothing has refused its new head yet.
void wait_queue::head_changed(waiting_line& line, instant at) {
  unschedule(line);
  unpark(line, at);
  if (line.waiters.empty()) {
    lines_.erase(line.id);
  } else {
    if (is_fair_) fair_turns::give_round(line.waiters.front());
    line.turn = rank::of(line.waiters.front());
    line.switches = 0;
    schedule(line, at);
  }
}

/// While a line waits for one resource, later waiters could take another that it needs, and so on
/// in turns for ever. So it also stays parked on any that would take longer to come back than this
/// wait lasts. The bar halves with each switch, for windows that give their units back in clumps.
void wait_queue::park(waiting_line& line, const obstacle& worst, std::span<const obstacle> all,
                      instant at) {
  constexpr int most_halvings = 16;
  const bool stays = !line.spots.empty() && line.spots.front().resource == worst.resource;
  if (stays && line.spots.size() == 1 && all.size() <= 1) {
    line.spots.front().refill_time = std::max(line.spots.front().refill_time, worst.refill_time);
    return;
  }
  if (!stays && !line.spots.empty()) line.switches = std::min(line.switches + 1, most_halvings);

  const auto bar = (worst.until - at) / (1 << std::max(line.switches - 1, 0));
  obstacle_list kept{worst};
  const auto weigh = [&](resource_id resource, std::chrono::nanoseconds refill_time) {
    const auto known = std::ranges::find(kept, resource, &obstacle::resource);
    if (known != kept.end()) {
      known->refill_time = std::max(known->refill_time, refill_time);
    } else if (refill_time >= bar && worst.until != instant::max() && !worst.is_open_ended) {
      kept.push_back({resource, {}, refill_time});
    }
  };
  for (const obstacle& each : all) weigh(each.resource, each.refill_time);
  for (const parking& each : line.spots) weigh(each.resource, each.refill_time);

  unpark(line, at);
  for (const obstacle& each : kept) line.spots.emplace_back(each, line);
  for (parking& each : line.spots) parked_.insert(each);
}

void wait_queue::unpark(waiting_line& line, instant at) {
  for (parking& spot : line.spots) {
    const bool was_first = first_on(spot.resource) == &spot;
    parked_.erase(parked_.iterator_to(spot));
    if (was_first) wake(spot.resource, at);
  }
  line.spots.clear();
}

void wait_queue::schedule(waiting_line& line, instant due) {
  unschedule(line);
  line.due = due;
  scheduled_.insert(line);
}

void wait_queue::unschedule(waiting_line& line) {
  if (line.scheduled.is_linked()) scheduled_.erase(scheduled_.iterator_to(line));
}

}  // namespace dripgate::detail
