#include "redis/limits/call.hpp"

#include "redis/limits/shared_limit.hpp"

namespace dripgate::redis::detail {

decision decide_without_state(const any_policy& policy, std::uint64_t cost) {
  return policy.visit([&](const auto& typed) { return typed.check({}, {}, cost); });
}

void call::answer_without_state() {
  answers.assign(claims.size(), unlimited_admission);
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (!targets[i].has_state())
      answers[i] = decide_without_state(targets[i].policy, claims[i].cost);
  }
}

call_ptr make_call(verb action) {
  auto wanted = std::make_shared<call>();
  wanted->action = action;
  return wanted;
}

void add_claim(call& wanted, claim each, const std::shared_ptr<shared_limit>& limit) {
  each.epoch = limit->epoch_of(each.key);
  wanted.is_expendable =
      wanted.decides() && limit->is_expendable() && (wanted.claims.empty() || wanted.is_expendable);
  wanted.claims.push_back(each);
  wanted.targets.push_back({limit, limit->policy(), {}});
}

}  // namespace dripgate::redis::detail
