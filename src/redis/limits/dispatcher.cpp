#include "redis/limits/dispatcher.hpp"

#include <algorithm>

#include <dripgate/error.hpp>

#include "redis/limits/shared_limit.hpp"
#include "redis/limits/split_call.hpp"

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// With two batches on their way a near server is never idle, and further calls gain by travelling
// together. They gather only briefly, so that a far server does not add a second round trip.
constexpr int batches_before_gathering = 2;
constexpr nanoseconds longest_gathering = 1ms;

// From 10 to 25 ms of a server's work.
constexpr int most_in_flight = 2000;
constexpr int most_expendable_in_flight = most_in_flight / 5;

// After a node has refused keys of several slots, as it does while one of them moves.
constexpr nanoseconds slots_apart_for = 2s;

struct routed_call {
  std::uint64_t company;  // equal for calls that may share a batch
  route to;
  const call_ptr* wanted;  // in a vector, so that those of one route keep their order

  auto operator<=>(const routed_call&) const = default;
};

/// A little over the timeout, so that a call that was sent promptly learns whether the store is
/// silent.
nanoseconds lifetime(nanoseconds timeout) { return timeout + (timeout / 4) + 5ms; }

}  // namespace

dispatcher::dispatcher(std::shared_ptr<transport> link, nanoseconds timeout, bool passes_time)
    : link_{std::move(link)}, timeout_{timeout}, passes_time_{passes_time} {}

void dispatcher::submit(call_ptr wanted) {
  wanted->queued_at = link_->now();
  const std::lock_guard hold{inbox_mutex_};
  inbox_.push_back(std::move(wanted));
  if (!std::exchange(is_flush_due_, true))
    link_->post([self = shared_from_this()] { self->flush(); });
}

void dispatcher::take_inbox() {
  std::unique_lock hold{inbox_mutex_};
  std::vector calls = std::exchange(inbox_, {});
  inbox_.reserve(calls.size());
  is_flush_due_ = false;
  hold.unlock();
  for (call_ptr& each : calls) {
    if (!each->needs_store()) {
      end(*each, {});
      continue;
    }
    // No one waits for a settlement, and to drop one could lose a debt.
    if (each->action != verb::settle) by_deadline_.push_back(each);
    (each->is_expendable ? unsent_expendable_ : unsent_).push_back(std::move(each));
  }
  if (!is_watching_) watch_deadlines();
}

void dispatcher::flush() {
  // A transport that is down answers inside `send`, and each answer comes back here.
  if (std::exchange(is_flushing_, true)) return;
  if (!std::exchange(awaits_survey_, true)) {
    link_->when_surveyed(urgency::urgent, [self = shared_from_this()] {
      self->is_surveyed_ = true;
      self->flush();
    });
  }
  if (!must_gather()) take_inbox();
  while (is_surveyed_ && !(unsent_.empty() && unsent_expendable_.empty()) && !must_gather()) {
    const std::vector calls = take_what_may_go();
    if (calls.empty()) break;
    send_by_route(calls);
  }
  is_flushing_ = false;
}

void dispatcher::send_by_route(const std::vector<call_ptr>& calls) {
  std::vector<routed_call> routed;
  routed.reserve(calls.size());
  const bool is_cluster = link_->current_layout() == layout::cluster;
  const bool joins_slots = is_cluster && link_->now() >= slots_apart_until_;
  for (const call_ptr& each : calls) {
    if (const std::optional<route> to = route_for(*each)) {
      routed.push_back({joins_slots ? link_->server_of(*to) : *to, *to, &each});
    } else if (is_cluster) {
      end(*each, {.error = errc::store_slots_differ});
    } else {
      decide_apart(each);
    }
  }
  if (link_->current_layout() != layout::one_server) std::ranges::sort(routed);

  std::shared_ptr<batch> together;
  std::uint64_t company = 0;
  for (const routed_call& each : routed) {
    const call_ptr& wanted = *each.wanted;
    if (wanted->done || (together && each.company == company && together->add(wanted, each.to))) {
      continue;
    }
    if (together) send(together, false);
    together =
        std::make_shared<batch>(passes_time_ ? std::optional{wanted->started} : std::nullopt);
    together->add(wanted, each.to);
    company = each.company;
  }
  if (together) send(together, false);
}

bool dispatcher::must_gather() {
  if (batches_in_flight_ < batches_before_gathering) return false;
  const nanoseconds left = last_sent_at_ + longest_gathering - link_->now();
  if (left <= 0ns || link_->current_layout() == layout::hidden_shards) return false;
  if (!std::exchange(is_gathering_, true)) {
    link_->after(left, [self = shared_from_this()] {
      self->is_gathering_ = false;
      self->flush();
    });
  }
  return true;
}

std::vector<call_ptr> dispatcher::take_what_may_go() {
  // One that could no longer be answered in time would only be charged for nothing.
  const nanoseconds longest_queued =
      std::clamp(lifetime(timeout_) - round_trip_ - (round_trip_ / 4), timeout_ / 4, timeout_);
  const time_point too_old = link_->now() - longest_queued;
  std::vector<call_ptr> calls;
  const auto take = [&](std::deque<call_ptr>& queue, int room) {
    for (; !queue.empty() && room > 0; queue.pop_front()) {
      const call_ptr& next = queue.front();
      if (next->queued_at < too_old && next->action != verb::settle) {
        end(*next, {.error = errc::store_overloaded});
      }
      if (next->done) continue;
      calls.push_back(next);
      --room;
    }
  };
  take(unsent_, most_in_flight - calls_in_flight_);
  if (unsent_.empty()) take(unsent_expendable_, most_expendable_in_flight - expendable_in_flight_);
  return calls;
}

/// Nothing, if its keys cannot share a command.
std::optional<route> dispatcher::route_for(call& wanted) const {
  const layout keys = link_->current_layout();
  std::optional<route> common;
  bool is_common = true;
  for (std::size_t i = 0; i < wanted.claims.size(); ++i) {
    target& each = wanted.targets[i];
    if (each.key.empty()) {
      // A proxy finds the notes by the first key, so even a call without state needs the usual one.
      const any_policy named = each.has_state() ? each.policy : each.limit->policy();
      each.key = each.limit->key_in_redis(wanted.claims[i].key, named, keys == layout::cluster);
      each.key_kind = named.kind_index();
    }
    if (!each.is_sent) continue;
    const route own = route_of(keys, each.key);
    is_common = is_common && common.value_or(own) == own;
    common = own;
  }
  return is_common ? common : std::nullopt;
}

void dispatcher::send(std::shared_ptr<const batch> together, bool with_source) {
  count_in_flight(*together, 1);
  last_sent_at_ = link_->now();
  std::string command = together->to_command(with_source);
  const route to = together->destination();
  link_->send(to, std::move(command), urgency::urgent,
              [self = shared_from_this(), together = std::move(together),
               sent_at = last_sent_at_](const outcome& answer) {
                self->count_in_flight(*together, -1);
                if (answer.reply) self->note_round_trip(sent_at);
                self->on_answer(together, answer);
                self->flush();
              });
}

void dispatcher::on_answer(const std::shared_ptr<const batch>& together, const outcome& answer) {
  const std::vector<call_ptr>& calls = together->calls();
  if (!answer.reply) return fail(calls, answer);  // it may have run, so it is never sent again
  if (!answer.is_error_reply()) {
    const std::vector errors = together->read_reply(text_of(*answer.reply));
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (calls[i]->done && !errors[i]) refund_late(*calls[i]);
      end(*calls[i], {.error = errors[i]});
    }
    return;
  }
  // Redis gives the replies that lead to another try before the script has written anything.
  if (answer.is_error_reply_about("NOSCRIPT")) {
    if (std::ranges::none_of(calls, &call::done)) return send(together, true);
    return send_by_route(calls);
  }
  if (together->has_several_slots() &&
      (answer.is_error_reply_about("APART") || answer.is_error_reply("TRYAGAIN"))) {
    slots_apart_until_ = link_->now() + slots_apart_for;
    return send_by_route(calls);
  }
  // A slot is moving and has only some of these keys, or they lie on several hidden shards.
  const bool wants_one_key =
      answer.is_error_reply("TRYAGAIN") || answer.is_error_reply_about("CROSSSLOT");
  if (!wants_one_key || together->key_count() == 1) {
    return fail(calls,
                {.error = errc::store_failed, .reason = std::string{text_of(*answer.reply)}});
  }
  for (const call_ptr& each : calls) {
    if (has_several_keys(*each)) {
      decide_apart(each);
    } else if (calls.size() > 1) {
      send_by_route({each});
    } else {
      decide_notes_first(each);
    }
  }
}

/// For a call that had failed as overloaded by the time that its answer came. The store frees its
/// places by itself.
void dispatcher::refund_late(const call& late) {
  const few<std::size_t> sent = sent_claims(late);
  const auto is_admitted = [&](std::size_t index) {
    return static_cast<bool>(late.answers[index]);
  };
  if (late.action != verb::acquire || late.is_renewal() ||
      !std::ranges::all_of(sent, is_admitted)) {
    return;
  }
  for (std::size_t i = 0; i < late.claims.size(); ++i) {
    const target& of = late.targets[i];
    if (!of.is_sent || !of.has_state() || of.policy.counts_places()) continue;
    unsent_.push_back(make_refund(late, i));
    unsent_.back()->on_part_ended = [](const outcome& /*result*/) {};
  }
}

/// The hold is obeyed, but carried use is not seen, and a ban waits for a later refusal.
void dispatcher::decide_notes_first(const call_ptr& whole) {
  const bool is_for_notes = whole->action == verb::hold || whole->action == verb::lift_hold;
  const call_ptr first = make_call(is_for_notes ? whole->action : verb::peek);
  first->claims = whole->claims;
  first->targets = whole->targets;
  first->answers = whole->answers;
  first->started = whole->started;
  first->keys = scope::notes_only;
  first->on_part_ended = [self = shared_from_this(), whole, is_for_notes,
                          answers = &first->answers](const outcome& result) {
    const bool is_held = whole->decides() && std::ranges::any_of(*answers, &decision::held);
    if (result.error || is_for_notes || is_held) {
      whole->answers = *answers;
      return self->end(*whole, result);
    }
    whole->keys = scope::state_only;
    self->send_by_route({whole});
  };
  send_by_route({first});
}

void dispatcher::note_round_trip(time_point sent_at) {
  const time_point now = link_->now();
  round_trip_ = now - sent_at;
  // A call that brings its own time is decided as of its start, however long it travels.
  if (passes_time_ || (round_trip_ > shortest_round_trip() && now < shortest_expires_)) return;
  shortest_round_trip_ = round_trip_;
  shortest_expires_ = now + 10s;
}

void dispatcher::decide_apart(const call_ptr& whole) {
  if (whole->done) return;
  const auto start_parts = [self = shared_from_this()](const std::vector<call_ptr>& parts) {
    for (const call_ptr& part : parts) self->send_by_route({part});
  };
  split_call::run(whole, start_parts, [self = shared_from_this(), whole](const outcome& result) {
    self->end(*whole, result);
  });
}

void dispatcher::count_in_flight(const batch& together, int change) {
  batches_in_flight_ += change;
  for (const call_ptr& each : together.calls()) {
    (each->is_expendable ? expendable_in_flight_ : calls_in_flight_) += change;
  }
}

void dispatcher::fail(const std::vector<call_ptr>& calls, const outcome& fault) {
  for (const call_ptr& each : calls) end(*each, fault);
}

void dispatcher::end(call& wanted, const outcome& result) {
  if (std::exchange(wanted.done, true)) return;
  if (const auto tell_whole = std::exchange(wanted.on_part_ended, {})) return tell_whole(result);
  on_end_(wanted, result);
  while (!by_deadline_.empty() && by_deadline_.front()->done) by_deadline_.pop_front();
}

/// The store's own silence ends a call sooner, so one that lasts this long was held up here.
void dispatcher::watch_deadlines() {
  const time_point expired = link_->now() - lifetime(timeout_);
  while (!by_deadline_.empty() && by_deadline_.front()->queued_at <= expired) {
    end(*call_ptr{by_deadline_.front()}, {.error = errc::store_overloaded});
  }
  is_watching_ = !by_deadline_.empty();
  if (!is_watching_) return;
  link_->after(by_deadline_.front()->queued_at - expired,
               [self = shared_from_this()] { self->watch_deadlines(); });
}

}  // namespace dripgate::redis::detail
