#include "scheduler.hpp"

#include <algorithm>
#include <stdexcept>

#include <dripgate/detail/background.hpp>
#include <dripgate/detail/scratch.hpp>

namespace dripgate::detail {
namespace {

using std::chrono::nanoseconds;

instant later_by(instant time, nanoseconds span) {
  return span < instant::max() - time ? time + span : instant::max();
}

bool never_fits(std::span<const claim> claims) {
  return std::ranges::any_of(claims, [](const claim& each) {
    return each.cost > each.limit->current_policy().largest_cost();
  });
}

joint_decision ask_locally(std::span<claim> claims, instant at) {
  if (claims.size() == 1) {  // the usual case, at half the cost
    return {static_cast<local_gate*>(claims[0].limit)->ask(claims[0], intent::acquire, at), 0};
  }
  scratch<decision> answers{claims.size()};
  std::ignore = ask_all(claims, answers.get(), intent::acquire, at);
  return joint_decision{answers.get()};
}

clock_ref common_clock(const std::vector<limit_source>& limits, clock_ref given) {
  for (const limit_source& each : limits) {
    gate* const* const borrowed = std::get_if<gate*>(&each.get());
    if (borrowed != nullptr && given.manual() == nullptr) given = (*borrowed)->clock();
  }
  return given;
}

}  // namespace

template <class Change>
void scheduler::update(const Change& change) {
  if (is_inherited()) return;
  std::unique_lock hold{mutex_};
  const instant now = clock_.now();
  change(now);
  advance(now);
  // Another thread may have moved a manual clock past the alarm just before it was set.
  for (instant seen = now; clock_.manual() != nullptr && clock_.now() != seen;) {
    seen = clock_.now();
    advance(seen);
  }
  const std::vector failed = std::move(jobs_to_fail_);
  // A gate may answer inside the ask. One call sends for all, or each waiter would add a frame.
  if (!asks_to_send_.empty() && !std::exchange(is_sending_, true)) {
    while (!asks_to_send_.empty()) {
      std::vector asks = std::exchange(asks_to_send_, {});
      hold.unlock();
      for (remote_ask& each : asks) send(std::move(each));
      hold.lock();
    }
    is_sending_ = false;
  }
  hold.unlock();
  for (const auto& [work, error] : failed) {
    work->fail(std::make_exception_ptr(std::system_error{error}));
  }
}

scheduler::scheduler(const std::vector<limit_source>& limits, throttle_options options,
                     clock_ref clock)
    : options_{std::move(options)}, clock_{common_clock(limits, clock)} {
  if (options_.max_threads == 0 || options_.max_waiters == 0 || options_.slack < nanoseconds{0} ||
      options_.slack > max_period) {
    throw std::invalid_argument{
        "a throttle needs max_threads and max_waiters above 0, and a slack of 0 or more"};
  }
  if (!options_.executor) options_.executor = background_executor<background::throttles>();
  for (const limit_source& each : limits) {
    if (const auto* const rule = std::get_if<any_policy>(&each.get())) {
      limits_.push_back(owned_.emplace_back(std::make_unique<limiter<>>(*rule, clock_)).get());
    } else {
      limits_.push_back(std::get<gate*>(each.get()));
      check_clock_of(*limits_.back());
    }
  }
}

std::shared_ptr<scheduler> scheduler::make(const std::vector<limit_source>& limits,
                                           throttle_options options, clock_ref clock) {
  auto made = std::make_shared<scheduler>(limits, std::move(options), clock);
  const std::weak_ptr weak = made;
  made->timer_.emplace(made->executor(), made->clock_, [weak] {
    if (const auto self = weak.lock()) {
      self->update([&](instant /*now*/) {
        if (self->timer_) self->timer_->rang();
      });
    }
  });
  made->pool_ = std::make_shared<job_pool>([weak] {
    if (const auto self = weak.lock()) self->update([&](instant now) { self->free_thread(now); });
  });
  return made;
}

void scheduler::reject_other_clock() {
  throw std::invalid_argument{
      "a throttle and its limiters must read one clock: give the manual clock to each of them"};
}

bool scheduler::pass_if_idle(std::span<claim> claims, joint_decision& answer) {
  if (claims.empty() || claims.front().limit->is_remote()) return false;
  const std::lock_guard hold{mutex_};
  const instant now = clock_.now();
  if (queue_.size() > 0 || now < paused_until_ || !timer_) return false;
  const instant at = arrival_time(now);
  answer = ask_locally(claims, at);
  if (!answer) return false;
  last_release_ = now;
  last_charge_ = at;
  return true;
}

void scheduler::enqueue(waiter& entrant, const wait_limit& limit) {
  if (is_inherited()) return finish(entrant, errc::inherited);
  if (limit.stop().stop_possible()) {
    entrant.on_stop_ = std::make_unique<std::stop_callback<canceller>>(
        limit.stop(), canceller{shared_from_this(), &entrant});
  }
  update([&](instant now) {
    advance(now);  // so that the newcomer cannot get in ahead of a late timer
    if (const std::error_code error = reason_to_turn_away(entrant, limit)) {
      return finish(entrant, error);
    }
    entrant.since = arrival_time(now);
    entrant.deadline = std::max(limit.deadline(now), now);
    queue_.push(entrant);
    if (auto* const context = entrant.context();
        context != nullptr && contexts_.insert(context).second) {
      boost::asio::use_service<context_watch>(*context).add(weak_from_this());
    }
  });
}

std::error_code scheduler::reason_to_turn_away(waiter& entrant, const wait_limit& limit) const {
  if (!timer_) return errc::closed;
  if (limit.stop().stop_requested()) return errc::cancelled;
  if (entrant.in_slot_ != nullptr && entrant.in_slot_->was_called_) return errc::cancelled;
  if (never_fits(span_of(entrant.claims))) return errc::cost_never_fits;
  if (queue_.size() >= options_.max_waiters) return errc::queue_full;
  return {};
}

/// A caller that comes straight back after a release was only kept away by the late timer.
instant scheduler::arrival_time(instant now) const {
  if (!last_release_ || now - *last_release_ > options_.slack) return now;
  return std::min(now, std::max({last_charge_, now - options_.slack, paused_until_}));
}

void scheduler::advance(instant now) {
  while (true) {
    // In order of time; a turn wins a tie with a deadline.
    const instant turn = std::max(queue_.next_turn(), paused_until_);
    if (queue_entry* const late = queue_.expired_by(std::min(now, turn - nanoseconds{1}))) {
      fail(*late, errc::timed_out, now);
    } else if (turn > now) {
      break;
    } else if (waiting_line* const line = queue_.next_to_ask()) {
      ask(*line, now);
    }
  }
  if (timer_) {
    timer_->set(std::min(std::max({queue_.next_turn(), paused_until_, end_of_rest()}),
                         queue_.next_deadline()));
  }
  if (queue_.size() == 0) {
    work_.reset();
  } else if (!work_) {
    work_.emplace(executor());
  }
}

/// Waking for each of a million turns a second would take a whole core. A fifth of the slack is
/// spent on sleeping longer, and the turns that fall into it are released together.
instant scheduler::end_of_rest() const {
  return last_release_ && clock_.manual() == nullptr ? *last_release_ + options_.slack / 5
                                                     : instant{};
}

void scheduler::ask(waiting_line& line, instant now) {
  queue_entry& head = line.waiters.front();
  if (head.needs_thread && busy_threads_ == options_.max_threads) {
    thread_wanted_ = {now, line.due};
    return queue_.hold(line, thread_lane, instant::max());
  }
  if (remote_gate_of(span_of(head.claims)) != nullptr) {
    busy_threads_ += head.needs_thread ? 1 : 0;
    asks_to_send_.push_back({&line, line.turn, changes_, head.needs_thread, head.claims});
    return;
  }
  const instant at = std::max({line.due, head.since, now - options_.slack, paused_until_});
  apply_answer(line, ask_locally(span_of(head.claims), at), at, now);
}

void scheduler::send(remote_ask asked) {
  const auto on_answer = [self = shared_from_this(), asked](std::error_code error, auto charged,
                                                            auto answers) {
    self->update([&](instant now) {
      if (asked.holds_thread) self->free_thread(now);
      waiting_line& line = *asked.line;
      if (line.waiters.empty() || line.waiters.front().number != asked.turn) {
        return self->queue_.drop(line, now);
      }
      auto& head = static_cast<waiter&>(line.waiters.front());
      if (error) {
        self->queue_.pass(line, now);
        return self->finish(head, error);
      }
      if (!joint_decision{answers} && asked.changes != self->changes_) {
        return self->queue_.hold(line, lane_of(head.claims.front()), now);  // it may fit by now
      }
      head.claims.assign(charged.begin(), charged.end());
      self->apply_answer(line, joint_decision{answers}, now, now);
    });
  };
  const std::span claims = span_of(asked.claims);
  remote_gate_of(claims)->ask_later(claims, intent::acquire, on_answer);
}

void scheduler::apply_answer(waiting_line& line, const joint_decision& answer, instant at,
                             instant now) {
  auto& head = static_cast<waiter&>(line.waiters.front());
  if (!answer && !answer.never()) {
    return queue_.hold(line, lane_of(head.claims[answer.binding_index()]),
                       later_by(at, answer.retry_after()));
  }
  queue_.pass(line, at);
  if (answer.never()) return finish(head, errc::cost_never_fits);
  last_release_ = now;
  last_charge_ = at;
  finish(head, {}, answer);
}

void scheduler::fail(queue_entry& entry, std::error_code error, instant now) {
  queue_.remove(entry, now);
  finish(static_cast<waiter&>(entry), error);
}

void scheduler::finish(waiter& ended, std::error_code error, const joint_decision& answer) {
  part_from_slot(ended);
  ended.finish(*this, error, answer);
}

void scheduler::part_from_slot(waiter& target) {
  if (slot_canceller* const in_slot = std::exchange(target.in_slot_, nullptr)) {
    in_slot->target_ = nullptr;
  }
}

void scheduler::start_or_fail(std::unique_ptr<job> work, std::error_code error) {
  try {
    if (!error) pool_->start(work);
  } catch (const std::system_error& fault) {
    error = fault.code();
  }
  if (error) {
    jobs_to_fail_.emplace_back(std::move(work), error);
  } else {
    ++busy_threads_;
  }
}

void scheduler::free_thread(instant now) {
  --busy_threads_;
  // A moment without a free thread is no different from a late timer.
  const bool was_brief = now - thread_wanted_.since <= options_.slack;
  queue_.wake(thread_lane, was_brief ? thread_wanted_.due : now);
}

void scheduler::cancel(waiter& target) {
  update([&](instant now) {
    if (target.line != nullptr) fail(target, errc::cancelled, now);
  });
}

void scheduler::cancel(slot_canceller& through) {
  update([&](instant now) {
    through.was_called_ = true;  // for a waiter that has yet to join the queue
    waiter* const target = through.target_;
    if (target != nullptr && target->line != nullptr) fail(*target, errc::cancelled, now);
  });
}

void scheduler::forget(slot_canceller& ending) {
  if (is_inherited()) return;
  const std::lock_guard hold{mutex_};
  if (waiter* const target = ending.target_) part_from_slot(*target);
}

void scheduler::leave(boost::asio::execution_context& ending) {
  std::vector<waiter*> orphans;
  update([&](instant now) {
    contexts_.erase(&ending);
    queue_.for_each([&](queue_entry& entry) {
      auto& each = static_cast<waiter&>(entry);
      if (each.context() != &ending) return;
      queue_.remove(each, now);
      part_from_slot(each);
      orphans.push_back(&each);
    });
  });
  for (waiter* const each : orphans) each->discard();
}

std::optional<nanoseconds> scheduler::held_for(std::span<const claim> claims) {
  const std::lock_guard hold{mutex_};
  if (!timer_) throw std::system_error{errc::closed};
  const instant now = clock_.now();
  const std::optional<instant> ahead = queue_.ahead_of(claims);
  if (!ahead && now >= paused_until_) return std::nullopt;
  return std::max(std::max(ahead.value_or(now), paused_until_) - now, nanoseconds{1});
}

std::size_t scheduler::waiting() {
  if (is_inherited()) return 0;
  const std::lock_guard hold{mutex_};
  return queue_.size();
}

void scheduler::wake(std::span<const claim> refunded) {
  update([&](instant now) {
    ++changes_;
    for (const claim& each : refunded) queue_.wake(lane_of(each), now);
  });
}

void scheduler::recheck() {
  update([&](instant now) {
    queue_.for_each([&](queue_entry& entry) {
      if (never_fits(span_of(entry.claims))) fail(entry, errc::cost_never_fits, now);
    });
    ++changes_;
    queue_.wake_all(now);
  });
}

void scheduler::pause_for(nanoseconds span) {
  update([&](instant now) { paused_until_ = std::max(paused_until_, later_by(now, span)); });
}

void scheduler::close() {
  update([&](instant now) {
    timer_.reset();
    queue_.for_each([&](queue_entry& entry) { fail(entry, errc::closed, now); });
  });
}

}  // namespace dripgate::detail
