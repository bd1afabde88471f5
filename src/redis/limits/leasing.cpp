#include "redis/limits/leasing.hpp"

#include <algorithm>

namespace dripgate::redis::detail {
namespace {

constexpr std::size_t mark_count = 65'536;

/// It tells the key, and the term in which it was used.
std::uint32_t mark_for(const shared_limit& limit, key_digest key, instant time) {
  const auto term = static_cast<std::uint64_t>(time.time_since_epoch() / limit.leases()->term());
  return static_cast<std::uint32_t>(key.low + term);
}

/// Claims on one key are sent as one, so they stay together.
bool has_twin(const call& wanted, std::size_t index) {
  for (std::size_t other = 0; other < wanted.claims.size(); ++other) {
    if (other != index && wanted.claims[other].key == wanted.claims[index].key &&
        wanted.targets[other].limit->name() == wanted.targets[index].limit->name()) {
      return true;
    }
  }
  return false;
}

bool may_be_leased(const call& wanted, std::size_t index) {
  const target& of = wanted.targets[index];
  const std::uint64_t cost = wanted.claims[index].cost;
  return of.limit->leases() != nullptr && wanted.action == verb::acquire && of.has_state() &&
         cost > 0 && cost <= of.policy.largest_cost() && !has_twin(wanted, index);
}

/// The lease must last until the store has answered for the rest of the set.
bool lease_admits(shared_limit& limit, claim& wanted, bool charges, leasing::reach store,
                  decision& answer) {
  return limit.leases()->with(wanted, [&](leased_key& key, instant now) {
    return key.admits(wanted, charges, now, now + store.round_trip, answer);
  });
}

/// A new policy with other windows has counted those units anew, so they cannot be refunded.
void add_unused(std::vector<claim>& all, const shared_limit& limit, key_digest digest,
                leased_key& key, instant now) {
  for (const lease& each : key.take_unused(now)) {
    claim unused;
    unused.key = digest;
    unused.cost = each.left;
    unused.charged_at = each.charged_at;
    unused.brought = key.brought();
    const any_policy current = limit.policy_for(unused);
    const any_policy paid = each.policy.unpack();
    if (current.kind_index() == paid.kind_index() && current.period() == paid.period()) {
      all.push_back(unused);
    }
  }
}

}  // namespace

void leasing::prepare() {
  std::call_once(has_marks_, [this] { marks_ = decltype(marks_)(mark_count); });
}

std::atomic<std::uint32_t>& leasing::mark_of(const shared_limit& limit, key_digest key) {
  return marks_[((key.high >> 32) + limit.id()) % mark_count];
}

bool leasing::was_used_lately(const shared_limit& limit, key_digest key, instant now) {
  return mark_for(limit, key, now) - mark_of(limit, key).load(std::memory_order_relaxed) <= 1;
}

call_ptr leasing::renewal_for(const std::shared_ptr<shared_limit>& limit, const claim& wanted,
                              reach store) {
  // The epoch is read first, so that a policy that changes from here on voids the renewal.
  const std::uint32_t epoch = limit->epoch();
  const lease_context context{limit->policy_for(wanted),
                              std::max<std::uint64_t>(store.processes, 1), store.round_trip};
  instant asked_at;
  const std::optional order = limit->leases()->with(wanted, [&](leased_key& key, instant now) {
    asked_at = now;
    const bool is_current = epoch == limit->epoch() && context.policy.count() > 0;
    return is_current ? key.begin_renewal(wanted.cost, context, now) : std::nullopt;
  });
  if (!order) return nullptr;
  call_ptr renewal = make_call(verb::acquire);
  add_claim(*renewal, wanted, limit);
  renewal->targets.front().policy = context.policy;
  renewal->targets.front().is_sent = true;
  renewal->claims.front().epoch = epoch;
  renewal->claims.front().cost = order->cost;
  renewal->claims.front().charged_at = asked_at + limit->leases()->term();
  renewal->lease_times = order->times;
  renewal->started = asked_at;
  renewal->answer_without_state();
  return renewal;
}

few<call_ptr> leasing::cover(call& wanted, reach store) {
  few<call_ptr> renewals;
  for (std::size_t i = 0; i < wanted.claims.size(); ++i) {
    if (!may_be_leased(wanted, i)) continue;
    target& of = wanted.targets[i];
    claim& own = wanted.claims[i];
    of.is_leased = lease_admits(*of.limit, own, true, store, wanted.answers[i]);
    of.is_sent = !of.is_leased;
    if (of.is_sent && was_used_lately(*of.limit, own.key, wanted.started)) {
      of.limit->leases()->add(own);
    }
    if (call_ptr renewal = renewal_for(of.limit, own, store))
      renewals.push_back(std::move(renewal));
  }
  return renewals;
}

bool leasing::note_answer(call& answered, reach store) {
  const bool is_admitted = answered.is_charged();
  bool could_be_admitted = !is_admitted && answered.action == verb::acquire;
  for (std::size_t i = 0; i < answered.claims.size() && answered.decides(); ++i) {
    const target& of = answered.targets[i];
    claim own = answered.claims[i];
    decision& answer = answered.answers[i];
    const bool may_lease = of.is_sent && may_be_leased(answered, i);
    if (answer.held()) of.limit->end_leases(own.key);
    if (decision ignored; !answer && could_be_admitted) {
      could_be_admitted = may_lease && lease_admits(*of.limit, own, false, store, ignored);
    }
    if (of.limit->leases() == nullptr || !of.is_sent || !of.has_state()) continue;
    const bool is_use = is_admitted && may_lease;
    const bool is_known = of.limit->leases()->with(own, [&](leased_key& key, instant now) {
      if (is_use) key.note_use(own.cost, now);
      if (answered.action != verb::book) answer = key.amend(answer, of.policy, now);
      return true;
    });
    if (is_known || !is_use) continue;
    mark_of(*of.limit, own.key)
        .store(mark_for(*of.limit, own.key, answered.started), std::memory_order_relaxed);
  }
  return could_be_admitted;
}

bool leasing::put_back(shared_limit& limit, const claim& charged, std::uint64_t units) {
  return limit.leases() != nullptr &&
         limit.leases()->with(charged, [&](leased_key& key, instant now) {
           return key.put_back(charged, units, now);
         });
}

std::optional<instant> leasing::end_renewal(const call& renewal, std::error_code error) {
  const target& of = renewal.targets.front();
  const claim& paid = renewal.claims.front();
  return of.limit->leases()->with(paid, [&](leased_key& key, instant now) {
    if (error) return key.fail_renewal(now), std::optional<instant>{};
    return key.end_renewal(paid, renewal.granted_times, renewal.answers.front(), of.policy, now);
  });
}

std::vector<claim> leasing::take_unused(shared_limit& limit, key_digest key) {
  return limit.leases()->with(key, [&](leased_key& own, instant now) {
    std::vector<claim> unused;
    add_unused(unused, limit, key, own, now);
    return unused;
  });
}

std::vector<claim> leasing::end_all(shared_limit& limit) {
  std::vector<claim> unused;
  if (limit.leases() == nullptr) return unused;
  limit.leases()->for_each([&](key_digest digest, leased_key& key, instant now) {
    key.end();
    add_unused(unused, limit, digest, key, now);
  });
  return unused;
}

}  // namespace dripgate::redis::detail
