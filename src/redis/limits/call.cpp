#include "redis/limits/call.hpp"

#include <array>
#include <utility>

#include <dripgate/detail/steps.hpp>

#include "redis/limits/shared_limit.hpp"

namespace dripgate::redis::detail {

namespace {

constexpr std::array<std::pair<intent, verb>, 10> verbs{{{intent::peek, verb::peek},
                                                         {intent::check, verb::peek},
                                                         {intent::acquire, verb::acquire},
                                                         {intent::book, verb::book},
                                                         {intent::charge, verb::charge},
                                                         {intent::lower, verb::lower},
                                                         {intent::up_to, verb::up_to},
                                                         {intent::acquire_or_ban, verb::ban},
                                                         {intent::hold, verb::hold},
                                                         {intent::lift_hold, verb::lift_hold}}};

}  // namespace

verb verb_for(intent purpose) {
  return std::ranges::find(verbs, purpose, &std::pair<intent, verb>::first)->second;
}

intent intent_for(verb action) {
  if (action == verb::book) return intent::acquire;
  return std::ranges::find(verbs, action, &std::pair<intent, verb>::second)->first;
}

decision decide_without_state(const any_policy& policy, std::uint64_t cost) {
  return policy.visit([&](const auto& typed) { return typed.check({}, {}, cost); });
}

void call::answer_without_state() {
  answers.assign(claims.size(), unlimited_admission);
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (!targets[i].has_state() && decides())
      answers[i] = decide_without_state(targets[i].policy, claims[i].cost);
  }
}

std::size_t first_twin(const call& wanted, std::size_t index) {
  const auto twin = std::ranges::find(wanted.targets, wanted.targets[index].key, &target::key);
  return static_cast<std::size_t>(twin - wanted.targets.begin());
}

std::uint64_t joint_cost(const call& wanted, std::size_t index) {
  if (wanted.claims.size() == 1) return wanted.claims.front().cost;
  // Two limiters of one name share their states, so it is the key in Redis that tells.
  return dripgate::detail::joint_cost(wanted.claims, [&](const claim& other) {
    const auto position = static_cast<std::size_t>(&other - wanted.claims.data());
    return wanted.targets[position].key == wanted.targets[index].key;
  });
}

few<std::size_t> sent_claims(const call& wanted) {
  few<std::size_t> sent;
  for (std::size_t i = 0; i < wanted.claims.size(); ++i) {
    if (wanted.targets[i].is_sent && first_twin(wanted, i) == i) sent.push_back(i);
  }
  return sent;
}

verb sent_verb(const call& wanted) {
  for (std::size_t i = 0;
       wanted.charges() && wanted.action != verb::up_to && i < wanted.claims.size(); ++i) {
    if (joint_cost(wanted, i) > wanted.targets[i].policy.largest_cost()) return verb::peek;
  }
  return wanted.action;
}

call_ptr make_call(verb action) {
  auto wanted = std::make_shared<call>();
  wanted->action = action;
  return wanted;
}

void add_claim(call& wanted, claim each, const std::shared_ptr<shared_limit>& limit) {
  each.epoch = limit->epoch();
  wanted.is_expendable =
      wanted.decides() && limit->is_expendable() && (wanted.claims.empty() || wanted.is_expendable);
  wanted.claims.push_back(each);
  if (each.brought) limit->note_brought();
  const any_policy policy = limit->policy_for(each);
  // Even an unlimited key may be held.
  const bool is_sent = policy.count() > 0 || wanted.action >= verb::reset ||
                       (policy.is_unlimited() && wanted.decides());
  wanted.targets.push_back({limit, policy, {}, is_sent});
}

call_ptr make_refund(const call& charged, std::size_t index) {
  call_ptr refund = make_call(verb::settle);
  refund->started = charged.started;
  refund->claims = {charged.claims[index]};
  refund->targets = {charged.targets[index]};
  refund->answers.resize(1);
  if (const target& of = charged.targets[index]; of.policy.counts_places()) {
    of.limit->places().give_back(charged.claims[index].key, charged.claims[index].cost);
  }
  return refund;
}

}  // namespace dripgate::redis::detail
