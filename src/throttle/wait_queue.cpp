#include "wait_queue.hpp"

#include <boost/container_hash/hash.hpp>

namespace dripgate::detail {
namespace {

/// Two lines or lanes that collide, at a chance of 2^-64, only wait for one another.
std::uint64_t line_of(std::span<const claim> claims) {
  std::size_t id = 0;
  bool is_free = true;
  for (const claim& wanted : claims) {
    boost::hash_combine(id, lane_of(wanted));
    is_free = is_free && wanted.cost == 0;
  }
  return is_free ? 0 : id;  // what costs nothing does not stand behind what does
}

}  // namespace

lane_id lane_of(const claim& wanted) {
  std::size_t id = wanted.key.low;
  boost::hash_combine(id, wanted.limit);
  return id;
}

std::optional<instant> wait_queue::ahead_of(std::span<const claim> claims) const {
  if (lines_.empty()) return std::nullopt;
  const auto own = lines_.find(line_of(claims));
  const waiting_line* ahead = own == lines_.end() ? blocker_of(claims, next_number_) : &own->second;
  if (ahead == nullptr) return std::nullopt;
  if (ahead->parked.is_linked()) ahead = first_on(ahead->lane);
  return ahead->scheduled.is_linked() ? ahead->due : instant{};
}

void wait_queue::push(queue_entry& entry) {
  const std::uint64_t id = line_of(span_of(entry.claims));
  const auto [place, is_new] = lines_.try_emplace(id);
  waiting_line& line = place->second;
  entry.line = &line;
  entry.number = next_number_++;
  line.waiters.push_back(entry);
  ++size_;
  if (entry.deadline != instant::max()) deadlines_.emplace(entry.deadline, entry.number, &entry);
  if (is_new) {
    line.id = id;
    line.turn = entry.number;
    schedule(line, entry.since);
  }
}

void wait_queue::remove(queue_entry& entry, instant now) {
  waiting_line& line = *entry.line;
  const bool was_head = &line.waiters.front() == &entry;
  unlink(entry);
  if (was_head && !line.asking) head_changed(line, now);
}

waiting_line* wait_queue::next_to_ask() {
  waiting_line& line = *scheduled_.begin();
  unschedule(line);
  if (const waiting_line* const blocker =
          blocker_of(span_of(line.waiters.front().claims), line.turn)) {
    park(line, blocker->lane, line.due);
    return nullptr;
  }
  line.asking = true;
  return &line;
}

void wait_queue::pass(waiting_line& line, instant at) {
  unlink(line.waiters.front());
  drop(line, at);
}

void wait_queue::drop(waiting_line& line, instant at) {
  line.asking = false;
  head_changed(line, at);
}

void wait_queue::hold(waiting_line& line, lane_id lane, instant until) {
  line.asking = false;
  park(line, lane, line.due);
  if (until != instant::max()) schedule(line, until);
}

void wait_queue::wake(lane_id lane, instant at) {
  const auto first = parked_.lower_bound(by_lane::type{lane, 0});
  if (first == parked_.end() || first->lane != lane || first->asking) return;
  if (!first->scheduled.is_linked() || at < first->due) schedule(*first, at);
}

void wait_queue::wake_all(instant at) {
  for (const waiting_line& line : parked_) wake(line.lane, at);
}

queue_entry* wait_queue::expired_by(instant time) const {
  return next_deadline() <= time ? std::get<queue_entry*>(*deadlines_.begin()) : nullptr;
}

instant wait_queue::next_turn() const {
  return scheduled_.empty() ? instant::max() : scheduled_.begin()->due;
}

instant wait_queue::next_deadline() const {
  return deadlines_.empty() ? instant::max() : std::get<instant>(*deadlines_.begin());
}

const waiting_line* wait_queue::first_on(lane_id lane) const {
  const auto first = parked_.lower_bound(by_lane::type{lane, 0});
  return first != parked_.end() && first->lane == lane ? &*first : nullptr;
}

const waiting_line* wait_queue::blocker_of(std::span<const claim> claims,
                                           std::uint64_t turn) const {
  for (const claim& wanted : claims) {
    const waiting_line* const first = wanted.cost == 0 ? nullptr : first_on(lane_of(wanted));
    if (first != nullptr && first->turn < turn) return first;
  }
  return nullptr;
}

void wait_queue::unlink(queue_entry& entry) {
  auto& waiters = std::exchange(entry.line, nullptr)->waiters;
  waiters.erase(waiters.iterator_to(entry));
  --size_;
  if (entry.deadline != instant::max()) deadlines_.erase({entry.deadline, entry.number, &entry});
}

/// The line leaves its lane, since nothing has refused its new head yet.
void wait_queue::head_changed(waiting_line& line, instant at) {
  unschedule(line);
  unpark(line, at);
  if (line.waiters.empty()) {
    lines_.erase(line.id);
  } else {
    line.turn = line.waiters.front().number;
    schedule(line, at);
  }
}

void wait_queue::park(waiting_line& line, lane_id lane, instant at) {
  if (line.parked.is_linked() && line.lane == lane) return;
  unpark(line, at);
  line.lane = lane;
  parked_.insert(line);
}

void wait_queue::unpark(waiting_line& line, instant at) {
  if (!line.parked.is_linked()) return;
  const bool was_first = first_on(line.lane) == &line;
  parked_.erase(parked_.iterator_to(line));
  if (was_first) wake(line.lane, at);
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
