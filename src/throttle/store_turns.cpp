#include "store_turns.hpp"

#include <algorithm>

#include <dripgate/error.hpp>

namespace dripgate::detail {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// As many as a store keeps on their way. More would only wait there, where they could be shed.
constexpr std::size_t most_on_their_way = 2000;

nanoseconds round_trip_of(const claim& wanted) {
  const remote* const decider = wanted.limit->remote();
  return decider == nullptr ? 0ns : decider->round_trip();
}

/// Whether a shared limit would admit it without a round trip.
bool is_paid_for(claim wanted) {
  decision answer;
  return wanted.limit->remote() != nullptr &&
         wanted.limit->ask_now(wanted, intent::check, std::nullopt, answer) && answer;
}

/// A single unit is passed over only by bad luck, and its chance soon comes again. And a booking is
/// lost if another limit of the set refuses when its turn has come.
int passes_before_booking(std::span<const claim> claims, std::span<const decision> answers) {
  int passes = 1;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (!answers[i] && claims[i].cost == 1) passes = std::max(passes, 3);
    if (answers[i] && answers[i].remaining() / 8 < claims[i].cost) passes = 10;
  }
  return passes;
}

/// What to book for `cost`, if anything. A fixed window can be booked only whole, and the rest is
/// given back when it begins.
std::optional<std::uint64_t> cost_to_book(const any_policy& policy, std::uint64_t cost) {
  if (policy.counts_places() || policy.get_if<calendar_quota>() != nullptr) return std::nullopt;
  if (policy.get_if<fixed_window>() == nullptr) return cost;
  return cost > policy.count() / 2 ? std::optional{policy.count()} : std::nullopt;
}

}  // namespace

void store_turns::join(const waiter& entrant) {
  for (const claim& each : entrant.claims) {
    auto known = views_.find(resource_of(each));
    if (known == views_.end()) {
      const shared_view fresh{store_view{policy_of(each)}, each.limit};
      known = views_.emplace(resource_of(each), fresh).first;
    } else if ((each.brought || known->second.is_brought) &&
               policy_of(each) != known->second.view.policy()) {
      known->second.view.outdate(policy_of(each), next_ask_);
    }
    known->second.is_brought = static_cast<bool>(each.brought);
    ++known->second.users;
  }
}

void store_turns::leave(waiter& leaver) {
  if (const auto own = records_.find(leaver.number); own != records_.end()) {
    step_back_in(own->second);
    records_.erase(own);
  }
  for (const claim& each : leaver.claims) drop_view(each);
}

std::vector<waiter*> store_turns::all_out() const {
  std::vector<waiter*> all;
  all.reserve(out_.size());
  for (const position& each : out_) all.push_back(records_.at(std::get<2>(each)).asker);
  return all;
}

const store_view* store_turns::view_of(const claim& wanted) const {
  const auto known = views_.find(resource_of(wanted));
  return known == views_.end() ? nullptr : &known->second.view;
}

bool store_turns::has_one_try(const waiter& asker) const {
  return asker.needs_store && !asker.was_sent && asker.deadline - asker.since <= last_round_trip_;
}

obstacle_list store_turns::obstacles(const waiter& head, instant now) const {
  if (on_their_way_ >= most_on_their_way) return {{.resource = store_resource}};
  obstacle_list found;
  if (has_one_try(head)) return found;
  for (const claim& each : head.claims) {
    const store_view& view = *view_of(each);
    // An answer wakes the resource, so that it never comes to the end of the grace.
    const instant time =
        view.time_to_ask(each.cost, head.deadline - now < grace(), head.deadline, now)
            .value_or(now + grace());
    if (time <= now || is_paid_for(each)) continue;
    const any_policy& policy = view.policy();
    found.push_back({resource_of(each), time, time_for(each.cost, policy.count(), policy.period()),
                     policy.counts_places()});
  }
  return found;
}

void store_turns::note_refusal(waiter& head, std::span<const decision> answers, instant now) {
  instant told = now;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const claim& each = head.claims[i];
    store_view& view = views_.at(resource_of(each)).view;
    if (answers[i] || view.cost_on_its_way() > 0) continue;
    view.note_round_trip(round_trip_of(each));
    view.note_answer(answers[i], each.cost, now - view.lead());
    told = std::max(told, turn_after(each, answers[i], now));
  }
  record& own = records_[head.number];
  own.asker = &head;
  if (told > now) own.told = std::min(own.told, told);
}

std::error_code store_turns::ask(waiter& head, instant now) {
  record& own = records_[head.number];
  own.asker = &head;
  head.was_sent = true;
  // The store keeps places for a waiter. That is a waste if it is about to leave, or if another
  // limit refuses it too.
  const bool stays = head.deadline - now > 20ms + last_round_trip_;
  for (std::size_t i = 0; i < head.claims.size(); ++i) {
    head.claims[i].waits = stays && (head.claims.size() == 1 || own.only_refuser == i);
  }
  return send(own, span_of(head.claims), step::asking, now);
}

store_turns::position store_turns::position_of(const waiter& asker) {
  return {id_of_line(asker), asker.arrived(), asker.number};
}

const waiter* store_turns::earlier_out(const waiter& asker) const {
  const position own = position_of(asker);
  const auto first = out_.lower_bound({std::get<0>(own), instant::min(), 0});
  return first != out_.end() && *first < own ? records_.at(std::get<2>(*first)).asker : nullptr;
}

/// An admission belongs to the earliest waiter who asks the same. That one may still be out, after
/// a refusal or with a booking, and then the two trade what they have.
store_turns::record& store_turns::trade_with_earlier(record& admitted) {
  const waiter& later = *admitted.asker;
  const waiter* const first = later.is_cancelled ? nullptr : earlier_out(later);
  if (first == nullptr || !asks_the_same(span_of(first->claims), span_of(later.claims))) {
    return admitted;
  }
  record& earlier = records_.at(first->number);
  if (earlier.booked && later.deadline < first->deadline) return admitted;
  const instant alarm =
      earlier.ask_number ? std::max(earlier.alarm, later.deadline) : earlier.alarm;
  set_alarm(earlier, instant::max());
  set_alarm(admitted, alarm);
  std::swap(earlier.booked, admitted.booked);
  admitted.guard = std::exchange(earlier.guard, {});
  admitted.ask_number = std::exchange(earlier.ask_number, std::nullopt);
  if (admitted.ask_number) traded_[*admitted.ask_number] = later.number;
  hand_over_charge(span_of(later.claims), *earlier.asker);
  return earlier;
}

/// Only the one claim that refused is booked. To book the others too, as of a turn that may be
/// minutes away, would hold up all who share them.
bool store_turns::book_if_passed_over(waiter& refused, std::span<const decision> answers,
                                      instant now) {
  record& own = records_.at(refused.number);
  if (own.passed_over == 0 || answers.size() != refused.claims.size() ||
      std::ranges::count(answers, false, &decision::operator bool) != 1) {
    return false;
  }
  const std::size_t index = joint_decision{answers}.binding_index();
  claim wanted = refused.claims[index];
  const auto cost = cost_to_book(view_of(wanted)->policy(), wanted.cost);
  const bool is_starving =
      own.passed_over >= passes_before_booking(span_of(refused.claims), answers);
  shared_view& known = views_.at(resource_of(wanted));
  if (!cost || !is_starving || known.is_booked || own.told > refused.deadline ||
      answers[index].reason() != decision::cause::policy || wanted.limit->remote() == nullptr) {
    return false;
  }
  wanted.cost = *cost;
  wanted.charged_at = later_by(wanted.limit->clock().now(), refused.deadline - now);
  if (send(own, {&wanted, 1}, step::booking, now)) return false;
  own.passed_over = 0;
  own.booked = booking{.index = index};
  known.is_booked = true;
  return true;
}

void store_turns::ring(bool is_paused, instant now) {
  record& own = records_.at(alarms_.begin()->second);
  if (!own.booked || own.booked->turn == instant::max()) {
    own.guard = {};
    return hand_back(own, {.error = errc::timed_out}, now);
  }
  if (!is_paused) return confirm(own, now);
  const decision refusal;
  hand_back(own, {.answers = {&refusal, 1}}, now);
}

/// Asks for the other claims, and for the booked one at no cost.
void store_turns::confirm(record& booked, instant now) {
  claim_list rest = booked.asker->claims;
  claim& charged = booked.booked->charged;
  const std::uint64_t cost = std::exchange(rest[booked.booked->index].cost, 0);
  if (charged.cost != cost) charged.limit->settle(charged, cost);
  charged.cost = cost;
  booked.booked->turn = instant::max();
  if (const std::error_code error = send(booked, span_of(rest), step::confirming, now)) {
    hand_back(booked, {.error = error}, now);
  }
}

void store_turns::outdate(const gate& changed, std::optional<key_digest> key) {
  const any_policy policy = changed.policy();
  const auto outdate_one = [&](shared_view& each) {
    each.view.outdate(each.is_brought ? each.view.policy() : policy, next_ask_);
  };
  if (key) {
    const auto known = views_.find(resource_of(&changed, *key));
    if (known != views_.end()) outdate_one(known->second);
    return;
  }
  for (auto& [resource, each] : views_) {
    if (each.limit == &changed) outdate_one(each);
  }
}

void store_turns::peek(claim wanted, std::function<void(instant, instant)> then) {
  if (on_their_way_ >= most_on_their_way) return;
  const auto on_reply = [this, lead = view_of(wanted)->lead(), number = next_ask_++,
                         then = std::move(then)](store_reply reply, instant now) {
    --on_their_way_;
    const store_view* const view = view_of(reply.claims.front());
    if (!reply.error && view != nullptr && view->heeds(number)) {
      then(later_by(now - lead, reply.answers.front().retry_after()), now);
    }
    return on_answer_(nullptr, {}, now);
  };
  if (!wanted.limit->remote()->send({&wanted, 1}, intent::peek, route_(on_reply))) ++on_their_way_;
}

std::error_code store_turns::send(record& asking, std::span<const claim> claims, step purpose,
                                  instant now) {
  const bool is_alone = std::ranges::all_of(
      claims, [this](const claim& each) { return view_of(each)->cost_on_its_way() == 0; });
  const ticket asked{asking.asker->number, next_ask_++, purpose, now, is_alone};
  const auto then = [this, asked](store_reply reply, instant at) {
    return on_reply(asked, reply, at);
  };
  const intent wish = purpose == step::booking ? intent::book : intent::acquire;
  if (const std::error_code error = ask_later(claims, wish, route_(then), asking.guard))
    return error;
  for (const claim& each : claims) {
    shared_view& known = views_.at(resource_of(each));
    known.view.note_round_trip(round_trip_of(each));
    known.view.note_sent(each.cost);
    ++known.users;
  }
  ++on_their_way_;
  asking.ask_number = asked.ask_number;
  out_.insert(position_of(*asking.asker));
  set_alarm(asking, std::max(asking.asker->deadline, now + grace()));
  return {};
}

bool store_turns::on_reply(const ticket& asked, store_reply reply, instant now) {
  --on_their_way_;
  if (!reply.error) last_round_trip_ = now - asked.sent_at;
  for (const claim& each : reply.claims) {
    views_.at(resource_of(each)).view.note_returned(each.cost, now - asked.sent_at);
  }
  const joint_decision answer{reply.answers};
  const instant told = turn_after(reply.claims[answer.binding_index()], answer, now);
  update_views(asked, reply, now);
  const auto trade = traded_.extract(asked.ask_number);
  const auto found = records_.find(trade ? trade.mapped() : asked.waiter_number);
  // A booking that is not yet due admits no one.
  const store_reply for_others =
      asked.purpose == step::asking ? reply : store_reply{.claims = reply.claims};
  if (found == records_.end()) return on_answer_(nullptr, for_others, now);

  record& own = found->second;
  own.guard.note_answered();
  own.ask_number.reset();
  if (!answer) {
    const bool is_one = std::ranges::count(reply.answers, false, &decision::operator bool) == 1;
    if (asked.purpose == step::asking)
      own.only_refuser = is_one ? answer.refused_by() : std::nullopt;
    const bool came_as_told = asked.purpose != step::booking && asked.sent_at >= own.told;
    own.passed_over += came_as_told && asked.is_alone ? 1 : 0;
    own.told = asked.is_alone ? told : instant::max();
  } else if (asked.purpose == step::booking) {
    own.booked->charged = reply.claims.front();
    own.booked->turn = std::max(told, now);
    set_alarm(own, own.booked->turn);
    on_answer_(nullptr, for_others, now);
    return true;
  } else {
    std::ranges::copy(reply.claims, own.asker->claims.begin());
    if (asked.purpose == step::confirming) {
      own.asker->claims[own.booked->index] = own.booked->charged;
    }
  }
  hand_back(answer ? trade_with_earlier(own) : own, reply, now);
  return true;
}

void store_turns::update_views(const ticket& asked, store_reply reply, instant now) {
  for (std::size_t i = 0; i < reply.claims.size(); ++i) {
    const claim& each = reply.claims[i];
    store_view& view = views_.at(resource_of(each)).view;
    if (asked.purpose == step::booking && reply.answers[i]) {
      view.note_booking(turn_after(each, reply.answers[i], now), now);
    } else if (view.heeds(asked.ask_number)) {
      view.note_answer(reply.answers[i], each.cost, now - view.lead());
    }
    drop_view(each);
  }
}

instant store_turns::turn_after(const claim& wanted, const decision& answer, instant now) const {
  return later_by(now - view_of(wanted)->lead(), answer.repeat_after());
}

void store_turns::hand_back(record& ended, store_reply reply, instant now) {
  step_back_in(ended);
  on_answer_(ended.asker, reply, now);
}

void store_turns::step_back_in(record& own) {
  out_.erase(position_of(*own.asker));
  if (own.booked) views_.at(resource_of(own.asker->claims[own.booked->index])).is_booked = false;
  own.booked.reset();
  set_alarm(own, instant::max());
}

void store_turns::set_alarm(record& of, instant due) {
  if (of.alarm != instant::max()) alarms_.erase({of.alarm, of.asker->number});
  of.alarm = due;
  if (due != instant::max()) alarms_.emplace(due, of.asker->number);
}

void store_turns::drop_view(const claim& wanted) {
  const auto known = views_.find(resource_of(wanted));
  if (--known->second.users == 0) views_.erase(known);
}

/// How long an ask may outlast its waiter's deadline. To drop it sooner would waste its charge, and
/// under overload every turn comes just before a deadline. It covers the store's default timeout.
nanoseconds store_turns::grace() const {
  return std::max<nanoseconds>(250ms, 2 * last_round_trip_);
}

}  // namespace dripgate::detail
