#include "redis/limits/client.hpp"

#include <algorithm>

#include <dripgate/detail/steps.hpp>

namespace dripgate::redis::detail {

client::client(std::shared_ptr<transport> link, store_options options, clock_ref clock,
               script_time time)
    : options_{std::move(options)},
      clock_{clock},
      link_{std::move(link)},
      roll_call_{std::make_shared<roll_call>(link_, options_)},
      clashes_{std::make_shared<clash_watch>(link_, options_)},
      dispatcher_{
          std::make_shared<dispatcher>(link_, options_.timeout, time == script_time::callers)},
      refusals_{options_.refusal_memory},
      fallback_{options_.when_failing} {}

std::shared_ptr<client> client::make(std::shared_ptr<transport> link, store_options options,
                                     clock_ref clock, script_time time) {
  auto made = std::make_shared<client>(std::move(link), std::move(options), clock, time);
  // This keeps the client alive until `shut_down`, and so for ever in the child of a fork.
  made->dispatcher_->listen(
      [made](call& wanted, const outcome& result) { made->on_end(wanted, result); });
  made->link_->post(
      [made] { made->roll_call_->start([watch = made->clashes_] { watch->compare(); }); });
  return made;
}

std::error_code client::wait_until_tried() {
  return made_in_.is_inherited() ? errc::inherited : roll_call_->wait_until_tried();
}

std::error_code client::status() const {
  return made_in_.is_inherited() ? errc::inherited : roll_call_->status();
}

bool client::can_decide() const {
  const std::error_code error = status();
  return !error || (is_outage(error) && fallback_.can_decide(processes()));
}

std::shared_ptr<shared_limit> client::add_limit(const gate& front, std::string_view name,
                                                const any_policy& policy,
                                                const limiter_options& options) {
  auto limit = std::make_shared<shared_limit>(options_, clock_, name, policy, options);
  if (made_in_.is_inherited()) return limit;
  clashes_->add(limit);
  if (limit->leases() != nullptr) leasing_.prepare();
  const std::lock_guard hold{mutex_};
  limits_.emplace(&front, limit);
  if (limit->counts_places() && !std::exchange(is_renewing_, true)) {
    link_->post([self = shared_from_this()] { self->renew_places(); });
  }
  return limit;
}

void client::remove_limit(const gate& front) {
  if (made_in_.is_inherited()) return;
  std::unique_lock hold{mutex_};
  const std::shared_ptr limit = std::move(limits_.extract(&front).mapped());
  hold.unlock();
  give_back_all(limit);
}

bool client::ask_now(const std::shared_ptr<shared_limit>& limit, claim& wanted, intent purpose,
                     decision& answer) {
  if (made_in_.is_inherited()) return false;
  if (limit->leases() != nullptr) {
    const leasing::verdict found = leasing::answer(*limit, wanted, purpose, answer);
    if (found == leasing::verdict::answered_and_low) renew_lease(limit, wanted);
    if (found != leasing::verdict::none) return true;
  }
  return ask_without_lease(*limit, wanted, purpose, answer);
}

bool client::ask_without_lease(const shared_limit& limit, claim& wanted, intent purpose,
                               decision& answer) {
  if (purpose == intent::hold || purpose == intent::lift_hold) return false;
  wanted.epoch = limit.epoch();
  const any_policy policy = limit.policy_for(wanted);
  const bool never_fits = wanted.cost > policy.largest_cost();
  if (policy.largest_cost() == 0 || (never_fits && purpose == intent::check)) {
    answer = decide_without_state(policy, obeys_holds(purpose) ? wanted.cost : 0);
    return true;
  }
  const bool may_recall =
      purpose == intent::acquire || purpose == intent::check || purpose == intent::acquire_or_ban;
  return may_recall && refusals_.refuses(limit, policy, wanted, clock_.now(), answer) &&
         (purpose != intent::acquire_or_ban || answer.held());
}

std::error_code client::send(std::span<const claim> claims, intent purpose,
                             dripgate::detail::answer_handler handler) {
  if (made_in_.is_inherited()) return errc::inherited;
  call_ptr asked = make_call(verb_for(purpose));
  asked->handler = std::move(handler);
  const std::lock_guard hold{mutex_};
  for (const claim& each : claims) add_claim(*asked, each, limits_.at(each.limit));
  return submit(std::move(asked));
}

void client::block(const std::function<void()>& start, const std::future<void>& end) {
  made_in_.is_inherited() ? start() : link_->block(start, end);
}

std::chrono::nanoseconds client::round_trip() const { return dispatcher_->shortest_round_trip(); }

std::error_code client::reset(const std::shared_ptr<shared_limit>& limit, const claim& wiped,
                              dripgate::detail::answer_handler handler) {
  if (made_in_.is_inherited()) return errc::inherited;
  limit->reset(wiped.key, clock_.now());
  call_ptr wiping = make_call(verb::reset);
  add_claim(*wiping, wiped, limit);
  wiping->handler = std::move(handler);
  const std::lock_guard hold{mutex_};
  return submit(std::move(wiping));
}

/// Under the lock.
std::error_code client::submit(call_ptr wanted) {
  wanted->started = clock_.now();
  wanted->answer_without_state();
  if (!wanted->decides()) refusals_.forget(*wanted);
  if (wanted->overrules_leases()) {
    // A key may be lowered after every call, and would then lose a lease each time.
    wanted->targets[0].limit->end_leases(wanted->claims[0].key, wanted->action == verb::lower);
  }
  if (const std::error_code error = reason_to_turn_away(*wanted)) {
    count_failure(*wanted, error);
    return error;
  }
  const few<call_ptr> renewals = leasing_.cover(*wanted, reach());
  enqueue(std::move(wanted));
  for (const call_ptr& each : renewals) enqueue(each);
  return {};
}

/// Under the lock.
void client::enqueue(call_ptr wanted) {
  ++pending_;
  dispatcher_->submit(std::move(wanted));
}

/// Under a flood, what can be spared goes first, and a settlement last, since it may carry a debt.
std::error_code client::reason_to_turn_away(const call& wanted) const {
  // A call that is still in flight may yet have something to give back.
  if (closed_ && (wanted.action != verb::settle || pending_ == 0)) return errc::closed;
  std::size_t counted = pending_;
  if (wanted.is_expendable) counted = pending_ * 10;
  if (wanted.action == verb::settle) counted = pending_ / 2;
  return counted < options_.max_pending ? std::error_code{} : errc::store_overloaded;
}

void client::settle(const std::shared_ptr<shared_limit>& limit, claim charged,
                    std::uint64_t actual) {
  if (made_in_.is_inherited()) return;
  if (limit->counts_places()) {
    limit->places().give_back(charged.key, charged.cost);
    return tell_places(limit, charged.key);
  }
  if (fallback::settle(*limit, charged, actual, processes())) return;
  if (actual < charged.cost && leasing::put_back(*limit, charged, charged.cost - actual)) return;
  const instant now = std::max(clock_.now(), charged.charged_at);
  const auto correction =
      dripgate::detail::settlement_of(charged, actual, limit->epoch_lasts(charged, now), now);
  if (!correction) return;
  charged.charged_at = correction->at;
  charged.cost = correction->estimate;
  send_settlement(limit, charged, correction->actual);
}

void client::send_settlement(const std::shared_ptr<shared_limit>& limit, const claim& charged,
                             std::uint64_t actual) {
  call_ptr amendment = make_call(verb::settle);
  add_claim(*amendment, charged, limit);
  amendment->actual = actual;
  const std::lock_guard hold{mutex_};
  std::ignore = submit(std::move(amendment));
}

/// Every call tells the store what this process holds, so one that does nothing else will do.
void client::tell_places(const std::shared_ptr<shared_limit>& limit, key_digest key) {
  claim nothing = bringing({}, in_flight{1});  // since the limit's own policy may keep no state
  nothing.key = key;
  nothing.cost = 0;
  send_settlement(limit, nothing, 0);
}

/// Four times within the 12 s for which the store keeps them.
void client::renew_places() {
  std::vector<std::shared_ptr<shared_limit>> with_places;
  std::unique_lock hold{mutex_};
  for (const auto& [front, limit] : limits_) {
    if (limit->counts_places()) with_places.push_back(limit);
  }
  is_renewing_ = !with_places.empty() && !closed_;
  if (!is_renewing_) return;
  hold.unlock();
  for (const std::shared_ptr<shared_limit>& limit : with_places) {
    for (const key_digest key : limit->places().keys_to_renew()) tell_places(limit, key);
  }
  link_->after(std::chrono::seconds{3}, [self = shared_from_this()] { self->renew_places(); });
}

void client::on_end(call& wanted, const outcome& result) {
  if (is_outage(result.error)) roll_call_->report(result);
  if (!result.error) note_answer(wanted);
  if (wanted.is_renewal()) {
    if (const std::optional<instant> due = leasing::end_renewal(wanted, result.error)) {
      give_back_at(*due, wanted.targets.front().limit, wanted.claims.front().key);
    }
  } else if (result.error || !wanted.is_charged()) {
    return_to_leases(wanted);
  }
  const bool goes_on = !result.error && !wanted.is_renewal() &&
                       leasing_.note_answer(wanted, reach()) && try_again(wanted);
  count_ended();
  if (!wanted.is_renewal() && !goes_on) hand_over(wanted, result.error);
}

void client::note_answer(const call& answered) {
  if (answered.decides() && answered.needs_store()) {
    if ((answered.action == verb::acquire && !answered.is_renewal()) ||
        answered.action == verb::ban) {
      refusals_.remember(answered, clock_.now());
    }
    fallback_.saw(answered, processes());
  }
  fallback_.follow(answered);
}

bool client::try_again(call& refused) {
  const std::lock_guard hold{mutex_};
  if (refused.is_second_try || reason_to_turn_away(refused)) return false;
  call_ptr again = make_call(refused.action);
  for (std::size_t i = 0; i < refused.claims.size(); ++i) {
    add_claim(*again, refused.claims[i], refused.targets[i].limit);
  }
  again->is_second_try = true;
  again->handler = std::exchange(refused.handler, {});
  return !submit(std::move(again));
}

void client::hand_over(call& ended, std::error_code error) {
  if (error) {
    count_failure(ended, error);
    ended.answers.assign(ended.claims.size(), decision{});
    if (is_outage(error) && fallback_.stand_in(ended, processes())) error = {};
  }
  const auto handler = std::exchange(ended.handler, {});
  const bool is_unwanted =
      handler && !handler(error, span_of(ended.claims), span_of(ended.answers));
  if (!is_unwanted || ended.action == verb::book || !ended.is_charged()) return;
  for (std::size_t i = 0; i < ended.claims.size(); ++i) {
    if (ended.targets[i].has_state() && ended.claims[i].cost > 0) {
      settle(ended.targets[i].limit, ended.claims[i], 0);
    }
  }
}

void client::renew_lease(const std::shared_ptr<shared_limit>& limit, const claim& wanted) {
  const std::lock_guard hold{mutex_};
  if (closed_) return;
  if (call_ptr renewal = leasing::renewal_for(limit, wanted, reach())) enqueue(std::move(renewal));
}

void client::return_to_leases(const call& unadmitted) {
  for (std::size_t i = 0; i < unadmitted.claims.size(); ++i) {
    const target& each = unadmitted.targets[i];
    if (each.is_leased) settle(each.limit, unadmitted.claims[i], 0);
  }
}

/// It waits again if a manual clock has not come that far.
void client::give_back_at(instant due, const std::shared_ptr<shared_limit>& limit, key_digest key) {
  if (const instant now = clock_.now(); now < due) {
    return link_->after(due - now, [self = shared_from_this(), due, limit, key] {
      self->give_back_at(due, limit, key);
    });
  }
  for (const claim& unused : leasing::take_unused(*limit, key)) send_settlement(limit, unused, 0);
}

void client::give_back_all(const std::shared_ptr<shared_limit>& limit) {
  for (const claim& unused : leasing::end_all(*limit)) send_settlement(limit, unused, 0);
}

void client::count_failure(const call& wanted, std::error_code error) {
  if (!wanted.is_expendable || error != errc::store_overloaded) ++failures_;
}

void client::close() {
  if (made_in_.is_inherited()) return;
  std::unique_lock hold{mutex_};
  if (std::exchange(closed_, true)) return;
  const auto limits = limits_;
  ++pending_;  // so that what the leases give back is still sent
  hold.unlock();
  for (const auto& [front, limit] : limits) give_back_all(limit);
  count_ended();
}

void client::count_ended() {
  const std::lock_guard hold{mutex_};
  if (--pending_ == 0 && closed_) link_->post([self = shared_from_this()] { self->shut_down(); });
}

void client::shut_down() {
  roll_call_->close();
  link_->close();
  dispatcher_->listen({});
  const std::lock_guard hold{mutex_};
  shut_down_ = true;
  has_shut_down_.notify_all();
}

void client::drain() {
  if (made_in_.is_inherited()) return;
  std::unique_lock hold{mutex_};
  // The bound matters only when this is the background thread itself.
  has_shut_down_.wait_for(hold, 2 * options_.timeout, [this] { return shut_down_; });
}

}  // namespace dripgate::redis::detail
