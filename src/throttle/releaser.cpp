#include "releaser.hpp"

#include <algorithm>
#include <vector>

#include <dripgate/detail/scratch.hpp>

namespace dripgate::detail {
namespace {

using std::chrono::nanoseconds;

bool never_fits(const waiter& asker) {
  return std::ranges::any_of(
      asker.claims, [](const claim& each) { return each.cost > policy_of(each).largest_cost(); });
}

/// The limits that refused, and those that could not serve a large cost twice.
obstacle_list obstacles_in(std::span<const claim> claims, std::span<const decision> answers,
                           instant at) {
  if (claims.size() == 1) return {{resource_of(claims[0]), later_by(at, answers[0].retry_after())}};
  obstacle_list found;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const decision& answer = answers[i];
    const std::uint64_t cost = claims[i].cost;
    if (answer && (answer.count() == 0 || cost <= 1 || answer.remaining() >= 2 * cost)) continue;
    found.push_back({resource_of(claims[i]), later_by(at, answer.retry_after()),
                     time_for(cost, answer.count(), answer.period()), answer.counts_places()});
  }
  return found;
}

}  // namespace

releaser::releaser(const throttle_options& options, host& owner, reply_route route)
    : options_{&options},
      host_{&owner},
      turns_{std::move(route), [this](waiter* asker, store_reply reply, instant now) {
               return on_store_answer(asker, reply, now);
             }} {}

bool releaser::pass_if_idle(std::span<claim> claims, std::span<decision> answers, instant now) {
  if (size() > 0 || now < paused_until_ || is_closed_) return false;
  const instant at = arrival_time(now);
  if (!ask_now(claims, answers, intent::acquire, at)) return false;
  if (!all_admit(answers)) return false;
  count_call(claims, answers);
  last_release_ = now;
  last_charge_ = at;
  return true;
}

/// A caller that comes straight back after a release was only kept away by the late timer.
instant releaser::arrival_time(instant now) const {
  if (!last_release_ || now - *last_release_ > options_->slack) return now;
  return std::min(now, std::max({last_charge_, now - options_->slack, paused_until_}));
}

void releaser::arrive(waiter& entrant, instant now) {
  if (is_closed_) return fail(entrant, errc::closed, now);
  advance(now);  // so that the newcomer cannot get in ahead of a late timer
  if (never_fits(entrant)) return fail(entrant, errc::cost_never_fits, now);
  if (size() >= options_->max_waiters) return fail(entrant, errc::queue_full, now);
  const forecast::outlook ahead =
      options_->fail_early ? outlook_of(entrant, now) : forecast::outlook{};
  entrant.needs_store = needs_store(span_of(entrant.claims));
  entrant.since = entrant.needs_store ? now : arrival_time(now);
  // The forecast counts its whole line as ahead of it, so for one that passes some, a review
  // judges.
  const bool passes = queue_.would_pass(entrant);
  if (passes || ahead.is_provisional) note_slip(now);
  if (ahead.turn > entrant.deadline && !passes && !turns_.has_one_try(entrant)) {
    return fail(entrant, errc::timed_out, now);
  }

  entrant.is_waiting = true;
  if (entrant.needs_store) turns_.join(entrant);
  if (options_->fail_early) forecast_.add(entrant, ahead.binding_index);
  if (queue_.push(entrant)) {
    for (const claim& each : entrant.claims) host_->watch(*each.limit);
  }
  if (ahead.doubt && !passes) resolve_doubt(entrant, ahead);
}

forecast::outlook releaser::outlook_of(const waiter& entrant, instant now) const {
  scratch<decision> answers{entrant.claims.size()};
  std::ranges::fill(answers.get(), unlimited_admission);
  forecast::outlook ahead = forecast_.for_newcomer(span_of(entrant.claims), entrant.flow(),
                                                   answers.get(), entrant.deadline, now);
  ahead.turn = std::max(ahead.turn, paused_until_);
  return ahead;
}

void releaser::resolve_doubt(const waiter& entrant, const forecast::outlook& ahead) {
  turns_.peek(*ahead.doubt, [this, deadline = entrant.deadline, number = entrant.number,
                             after = ahead.after_doubt](instant fits_at, instant now) {
    const instant turn = later_by(fits_at, after);
    waiter* const doubted = turn > deadline ? queue_.find(deadline, number) : nullptr;
    if (doubted != nullptr)
      fail(*doubted, errc::timed_out, now, std::max(turn - now, nanoseconds{1}));
  });
}

/// When others take from a limit, turns slip. Waiters that have become hopeless would then wait for
/// nothing, and count as ahead of newcomers who could be served.
void releaser::review_forecast(instant now) {
  std::vector<waiter*> all;
  queue_.for_each([&](waiter& each) { all.push_back(&each); });
  std::ranges::sort(all, {},
                    [](const waiter* each) { return std::pair{each->arrived(), each->number}; });
  for (waiter* const each : all) forecast_.remove(*each);
  has_slipped_ = false;
  for (waiter* const each : all) {
    // A late timer is no reason to fail a waiter whose turn came in time.
    const forecast::outlook ahead = outlook_of(*each, now);
    if (ahead.turn > later_by(each->deadline, options_->slack)) {
      fail(*each, errc::timed_out, now);
    } else {
      forecast_.add(*each, ahead.binding_index);
      if (ahead.is_provisional) note_slip(now);
    }
  }
  // Which keeps this to a few hundredths of a core.
  next_review_ = now + std::max<nanoseconds>(std::chrono::milliseconds{20},
                                             std::chrono::microseconds{20} * std::ssize(all));
}

void releaser::withdraw(waiter& leaver, instant now) {
  if (!leaver.is_waiting) return;
  leaver.is_waiting = false;
  if (leaver.line != nullptr) queue_.remove(leaver, now);
  queue_.forget(leaver);
  give_up_thread(leaver, now);
  if (leaver.needs_store) turns_.leave(leaver);
  forecast_.remove(leaver);
}

void releaser::advance(instant now) {
  while (true) {
    // In order of time; a turn wins a tie with a deadline.
    queue_.postpone_until(paused_until_);
    const instant turn = queue_.next_turn();
    if (turns_.next_alarm() <= now) {
      turns_.ring(now < paused_until_, now);
    } else if (waiter* const late = queue_.expired_by(std::min(now, turn - nanoseconds{1}))) {
      note_slip(now);
      fail(*late, errc::timed_out, now);
    } else if (turn > now) {
      if (!has_slipped_ || now < next_review_) return;
      review_forecast(now);
    } else if (waiting_line* const line = queue_.next_to_ask()) {
      ask(*line, now);
    }
  }
}

instant releaser::next_event(bool may_rest) const {
  // Waking for each of a million turns a second would take a whole core. A fifth of the slack is
  // spent on sleeping longer, and the turns that fall into it are released together.
  const instant rested =
      may_rest && last_release_ ? *last_release_ + options_->slack / 5 : instant{};
  return std::min({std::max({queue_.next_turn(), paused_until_, rested}), queue_.next_deadline(),
                   turns_.next_alarm(),
                   has_slipped_ && size() > 0 ? next_review_ : instant::max()});
}

void releaser::ask(waiting_line& line, instant now) {
  waiter& head = line.waiters.front();
  if (head.needs_thread && busy_threads_ >= options_->max_threads) {
    thread_wanted_ = {now, line.due};
    return hold(line, {{.resource = thread_resource}}, now);
  }
  obstacle_list obstacles = head.needs_store ? turns_.obstacles(head, now) : obstacle_list{};
  if (!obstacles.empty()) return hold(line, obstacles, now);
  const instant at = head.needs_store
                         ? now
                         : std::max({line.due, head.since, now - options_->slack, paused_until_});
  scratch<decision> answers{head.claims.size()};
  // With a lease it would pass an earlier waiter who is out. By way of the store, the two trade.
  const bool may_take = !head.needs_store || turns_.earlier_out(head) == nullptr;
  const intent purpose = may_take ? intent::acquire : intent::check;
  if (!ask_now(span_of(head.claims), answers.get(), purpose, at) ||
      (!may_take && all_admit(answers.get()))) {
    if (const std::error_code error = turns_.ask(head, now)) return fail(head, error, now);
    queue_.note_served(head);
    queue_.remove(head, now);
    head.holds_thread = head.needs_thread;
    busy_threads_ += head.needs_thread ? 1 : 0;
  } else if (all_admit(answers.get())) {
    release(head, answers.get(), at, now);
  } else if (std::ranges::any_of(answers.get(), &decision::never)) {
    fail(head, errc::cost_never_fits, now);
  } else {
    if (head.needs_store) {
      turns_.note_refusal(head, answers.get(), now);
      obstacles = turns_.obstacles(head, now);  // which allow for the way there
    }
    hold(line,
         obstacles.empty() ? obstacles_in(span_of(head.claims), answers.get(), at) : obstacles,
         now);
  }
}

void releaser::hold(waiting_line& line, const obstacle_list& obstacles, instant now) {
  queue_.hold(line, {obstacles.data(), obstacles.size()}, now);
  waiter& head = line.waiters.front();
  if (!options_->fail_early || line.due <= head.deadline) return;
  std::vector<decision> answers(head.claims.size(), unlimited_admission);
  if (forecast_.for_head(span_of(head.claims), answers, now) <= head.deadline) return;
  // It is told its own wait, since those behind it may be about to fail too.
  note_slip(now);
  refuse(head, errc::timed_out, answers, now);
}

bool releaser::on_store_answer(waiter* asker, store_reply reply, instant now) {
  queue_.wake(store_resource, now);
  for (const claim& each : reply.claims) queue_.wake(resource_of(each), now);
  if (asker == nullptr) return pass_on(reply, now);
  take_answer(*asker, reply, now);
  return true;
}

/// Under overload the head of a queue is the next to give up, and often does so while the store is
/// charging it. Its charge then goes to the one behind it, or hardly anyone would be served.
bool releaser::pass_on(store_reply unwanted, instant now) {
  const bool is_usable = !unwanted.error && !unwanted.answers.empty() && now >= paused_until_ &&
                         all_admit(unwanted.answers) &&
                         std::ranges::none_of(unwanted.answers, &decision::counts_places);
  waiter* const heir = is_usable ? queue_.head_asking(unwanted.claims) : nullptr;
  if (heir == nullptr) return false;
  hand_over_charge(unwanted.claims, *heir);
  release(*heir, unwanted.answers, now, now);
  return true;
}

void releaser::take_answer(waiter& asker, store_reply reply, instant now) {
  if (reply.error) return fail(asker, reply.error, now);
  const joint_decision answer{reply.answers};
  if (answer.never()) return fail(asker, errc::cost_never_fits, now);

  waiter* admitted = answer ? &asker : nullptr;
  // Room can come back between two asks of one round trip. It belongs to the earlier waiter.
  if (waiter* const twin = answer && !asker.is_cancelled ? queue_.earlier_twin(asker) : nullptr) {
    hand_over_charge(span_of(asker.claims), *twin);
    admitted = twin;
  }
  if (!answer) note_slip(now);
  if (!answer && asker.is_cancelled) return fail(asker, errc::cancelled, now);
  if (!answer && !queue_.has_earlier(asker) &&
      turns_.book_if_passed_over(asker, reply.answers, now)) {
    return forecast_.remove(asker);  // the store counts it from now on
  }
  if (admitted != nullptr) release(*admitted, reply.answers, now, now);
  if (admitted == &asker) return;
  give_up_thread(asker, now);
  queue_.put_back(asker, now);
}

void releaser::release(waiter& admitted, std::span<const decision> answers, instant at,
                       instant now) {
  queue_.note_served(admitted);
  for (const claim& each : admitted.claims) each.limit->count_call(true);
  if (admitted.line != nullptr) queue_.remove(admitted, at);
  withdraw(admitted, now);
  last_release_ = now;
  last_charge_ = at;
  host_->finish(admitted, {}, answers);
}

/// A receipt tells a waiter that the limits failed what a newcomer would be told.
void releaser::fail(waiter& failed, std::error_code error, instant now, nanoseconds least_wait) {
  const bool is_refusal =
      error == errc::timed_out || error == errc::queue_full || error == errc::cost_never_fits;
  if (!is_refusal) {
    withdraw(failed, now);
    return host_->finish(failed, error, {});
  }
  if (!failed.takes_receipt || failed.claims.empty()) return refuse(failed, error, {}, now);
  std::vector<decision> answers(failed.claims.size(), unlimited_admission);
  forecast_.remove(failed);
  foresee(span_of(failed.claims), failed.flow(), answers, now);
  if (joint_decision{answers}.retry_after() < least_wait) {
    answers[failed.binding_index] = answers[failed.binding_index].refused_for(least_wait);
  }
  refuse(failed, error, answers, now);
}

void releaser::refuse(waiter& refused, std::error_code error, std::span<const decision> answers,
                      instant now) {
  for (const claim& each : refused.claims) each.limit->count_call(false);
  withdraw(refused, now);
  host_->finish(refused, error, answers);
}

std::optional<nanoseconds> releaser::wait_behind(std::span<const claim> claims, instant now) const {
  const std::optional<instant> ahead = queue_.ahead_of(claims);
  if (!ahead && now >= paused_until_) return std::nullopt;
  return std::max(std::max(ahead.value_or(now), paused_until_) - now, nanoseconds{1});
}

void releaser::foresee(std::span<const claim> claims, std::uint64_t flow,
                       std::span<decision> answers, instant now) const {
  const forecast::outlook ahead = forecast_.foresee(claims, flow, answers, now);
  if (paused_until_ <= ahead.turn || claims.empty()) return;
  answers[ahead.binding_index] = answers[ahead.binding_index].refused_for(paused_until_ - now);
}

void releaser::on_change(const gate& changed, std::optional<key_digest> key, instant now) {
  turns_.outdate(changed, key);
  if (key) return queue_.wake(resource_of(&changed, *key), now);
  queue_.for_each([&](waiter& each) {
    if (std::ranges::count(each.claims, &changed, &claim::limit) == 0) return;
    for (const claim& wanted : each.claims) queue_.wake(resource_of(wanted), now);
    if (never_fits(each)) fail(each, errc::cost_never_fits, now);
  });
  // At once, or each that fails would be told a wait that counts the others who are about to.
  if (options_->fail_early) review_forecast(now);
}

void releaser::recheck(instant now) {
  queue_.for_each([&](waiter& each) {
    for (const claim& wanted : each.claims) {
      if (each.needs_store) turns_.outdate(*wanted.limit, wanted.key);
    }
  });
  queue_.wake_all(now);
}

void releaser::give_up_thread(waiter& holder, instant now) {
  if (holder.holds_thread) free_threads(1, now);
  holder.holds_thread = false;
}

void releaser::free_threads(std::size_t count, instant now) {
  busy_threads_ -= count;
  // A moment without a free thread is no different from a late timer.
  const bool was_brief = now - thread_wanted_.since <= options_->slack;
  queue_.wake(thread_resource, was_brief ? thread_wanted_.due : now);
}

}  // namespace dripgate::detail
