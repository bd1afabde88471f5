#include "mixed_sets.hpp"

#include <algorithm>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/detail/steps.hpp>
#include <dripgate/error.hpp>

namespace dripgate::detail {
namespace {

enum class side : std::uint8_t { local, remote };

bool is_local(const claim& each) { return each.limit->remote() == nullptr; }
side side_of(const claim& each) { return is_local(each) ? side::local : side::remote; }

std::vector<claim> part_of(std::span<const claim> all, side wanted) {
  std::vector<claim> part;
  std::ranges::copy_if(all, std::back_inserter(part),
                       [&](const claim& each) { return side_of(each) == wanted; });
  return part;
}

/// The reverse of `part_of`, with the part's answers.
void merge_part(std::span<const claim> part, std::span<const decision> answers_of_part,
                std::span<claim> all, std::span<decision> answers) {
  for (std::size_t i = 0, next = 0; i < all.size(); ++i) {
    if (side_of(all[i]) != side_of(part.front())) continue;
    all[i] = part[next];
    answers[i] = answers_of_part[next++];
  }
}

}  // namespace

remote::remote() : mixed_{std::make_shared<mixed_sets>()} {}

remote& remote_of(std::span<const claim> claims) {
  return *std::ranges::find_if_not(claims, is_local)->limit->remote();
}

std::error_code ask_later(std::span<const claim> claims, intent purpose, answer_handler handler,
                          ask_guard& guard) {
  remote& decider = remote_of(claims);
  if (std::ranges::none_of(claims, is_local)) {
    return decider.send(claims, purpose, std::move(handler));
  }
  return decider.mixed()->ask(claims, purpose, std::move(handler), guard);
}

mixed_sets::local_key mixed_sets::key_of(const claim& local) {
  return {local.limit, local.key.low, local.key.high};
}

std::error_code mixed_sets::ask(std::span<const claim> claims, intent purpose,
                                answer_handler handler, ask_guard& guard) {
  if (made_in_.is_inherited()) return errc::inherited;
  const auto asked = std::make_shared<set>();
  asked->claims.assign(claims.begin(), claims.end());
  asked->answers.assign(claims.size(), not_asked);
  asked->purpose = purpose;
  asked->handler = std::move(handler);
  guard =
      ask_guard{{&asked->is_answered, [self = shared_from_this(), asked](const bool* is_answered) {
                   if (!*is_answered) self->abandon(*asked);
                 }}};
  const std::lock_guard hold{mutex_};
  return start(asked) ? std::error_code{} : asked->error;
}

void mixed_sets::abandon(set& asked) {
  const std::lock_guard hold{mutex_};
  asked.is_abandoned = true;
  for (const claim& each : asked.claims) {
    if (asked.is_charged && takes_places(each)) each.limit->settle(each, 0);
  }
}

/// False if the set has ended instead.
bool mixed_sets::start(const set_ptr& asked) {
  const bool acquires = asked->purpose == intent::acquire;
  if (pledges* const crowded = acquires ? crowded_key(*asked) : nullptr) {
    if (std::exchange(asked->has_waited, true)) return false;
    crowded->waiting.emplace_back(crowded->sent, asked);
    return true;
  }
  std::ranges::fill(asked->answers, not_asked);
  const std::vector deferred = part_of(asked->claims, side::remote);
  remote& decider = *deferred.front().limit->remote();
  asked->error =
      decider.send(deferred, asked->purpose, [self = shared_from_this(), asked](auto... answer) {
        return self->on_answer(asked, answer...);
      });
  if (asked->error) return false;
  for (const claim& each : asked->claims) {
    if (!acquires || !is_local(each)) continue;
    asked->pledged.push_back(each);
    pledges& pledged = pledges_[key_of(each)];
    pledged.cost += each.cost;
    ++pledged.sent;
  }
  return true;
}

/// The first local key on which the set does not fit beside the others, which it notes as refusing.
mixed_sets::pledges* mixed_sets::crowded_key(set& asked) {
  for (std::size_t i = 0; i < asked.claims.size(); ++i) {
    claim joint = asked.claims[i];
    joint.cost = cost_with_twins(joint, asked.claims);
    const auto others = pledges_.find(key_of(joint));
    if (others == pledges_.end() || joint.cost == 0) continue;
    const std::uint64_t needed = joint.cost + others->second.cost;
    joint.cost = std::min(needed, policy_of(joint).largest_cost());
    decision answer;
    joint.limit->ask_now(joint, intent::peek, std::nullopt, answer);
    if (answer.remaining() >= needed) continue;
    asked.answers[i] = answer.refused_for(std::chrono::nanoseconds{1});
    return &others->second;
  }
  return nullptr;
}

bool mixed_sets::on_answer(const set_ptr& asked, std::error_code error,
                           std::span<const claim> charged, std::span<const decision> answers) {
  std::vector ended{asked};
  std::unique_lock hold{mutex_};
  asked->error = asked->is_abandoned ? errc::cancelled : error;
  if (!asked->error) {
    merge_part(charged, answers, asked->claims, asked->answers);
    conclude(*asked);
  }
  const bool is_wanted = !asked->is_abandoned;
  for (const set_ptr& next : withdraw_pledges(*asked)) {
    if (next->is_abandoned) next->error = errc::cancelled;
    if (next->error || ask_now(next->claims, next->answers, intent::acquire) || !start(next)) {
      next->is_charged = !next->error && all_admit(next->answers);
      ended.push_back(next);
    }
  }
  hold.unlock();
  for (const set_ptr& each : ended) {
    if (each->error) each->answers.assign(each->claims.size(), decision{});
    std::exchange(each->handler, {})(each->error, each->claims, each->answers);
  }
  return is_wanted;
}

/// Asks the local gates, now that the remote has answered.
void mixed_sets::conclude(set& answered) {
  const bool takes = answered.purpose == intent::acquire && all_admit(answered.answers);
  std::vector local = part_of(answered.claims, side::local);
  std::vector<decision> answers(local.size());
  ask_now(local, answers, takes ? intent::acquire : intent::peek);
  merge_part(local, answers, answered.claims, answered.answers);
  answered.is_charged = takes && all_admit(answers);
  if (!takes || answered.is_charged) return;
  // Another call took the local room in the meantime.
  for (const claim& each : part_of(answered.claims, side::remote)) each.limit->settle(each, 0);
}

/// Gives the sets whose wait ends with that.
std::vector<mixed_sets::set_ptr> mixed_sets::withdraw_pledges(const set& answered) {
  std::vector<set_ptr> freed;
  for (const claim& each : answered.pledged) {
    pledges& pledged = pledges_.at(key_of(each));
    pledged.cost -= each.cost;
    ++pledged.answered;
    auto& waiting = pledged.waiting;
    for (; !waiting.empty() && waiting.front().first <= pledged.answered; waiting.pop_front()) {
      freed.push_back(std::move(waiting.front().second));
    }
    if (pledged.answered == pledged.sent) pledges_.erase(key_of(each));
  }
  return freed;
}

}  // namespace dripgate::detail
