// One thing that a limiter wants of the store, from its start to its answer.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <boost/container/small_vector.hpp>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/detail/remote.hpp>

#include "redis/transport/reply.hpp"

namespace dripgate::redis::detail {

class shared_limit;

/// As the script numbers them.
enum class verb : std::uint8_t {
  peek,
  acquire,
  book,
  settle,
  charge,
  lower,
  up_to,
  ban,
  reset,
  hold,
  lift_hold
};

verb verb_for(intent purpose);

/// What a local limiter is asked in its place.
intent intent_for(verb action);

/// Which of a claim's keys in Redis a call touches. While their slot moves, it is one at a time.
enum class scope : std::uint8_t { all_keys, notes_only, state_only };

template <class Value>
using few = boost::container::small_vector<Value, 1>;

template <class List>
auto span_of(List& list) {
  return std::span{list.data(), list.size()};
}

/// A claim's limit, with the policy that it had when the call began.
struct target {
  std::shared_ptr<shared_limit> limit;
  any_policy policy;
  std::string key;  // in Redis; set once the store's layout is known
  bool is_sent = false;
  bool is_leased = false;    // so it is charged already
  std::size_t key_kind = 0;  // which `key` names

  /// A policy that admits everything, or nothing, keeps no state.
  bool has_state() const { return policy.count() > 0; }
};

struct call {
  verb action = verb::peek;
  few<claim> claims;
  few<target> targets;       // one for each claim
  few<decision> answers;     // likewise
  std::uint64_t actual = 0;  // for `settle`
  // For the renewal of a lease: how many times its cost is asked for, and then granted.
  std::uint64_t lease_times = 0;
  std::uint64_t granted_times = 0;
  bool is_second_try = false;
  scope keys = scope::all_keys;
  bool is_expendable = false;
  dripgate::detail::answer_handler handler;

  /// Set for a part of a larger call, which then hears of its end in place of the client.
  std::function<void(const outcome&)> on_part_ended;

  instant started;  // on the store's clock
  std::chrono::steady_clock::time_point queued_at;
  bool done = false;

  bool charges() const {
    return action == verb::acquire || action == verb::book || action == verb::up_to ||
           action == verb::ban;
  }
  bool is_renewal() const { return lease_times > 0; }
  std::uint64_t times() const { return is_renewal() ? lease_times : 1; }
  bool decides() const { return action == verb::peek || charges(); }

  bool overrules_leases() const {
    return action == verb::lower || action == verb::reset || action == verb::hold;
  }

  bool needs_store() const { return std::ranges::any_of(targets, &target::is_sent); }

  /// Whether it has taken all that its claims cost.
  bool is_charged() const { return charges() && all_admit(span_of(answers)); }

  /// Answers the claims whose policy has no state, and admits the others.
  void answer_without_state();
};

using call_ptr = std::shared_ptr<call>;

call_ptr make_call(verb action);

/// Claims on one key must fit together, so the first of them stands for all.
std::size_t first_twin(const call& wanted, std::size_t index);
std::uint64_t joint_cost(const call& wanted, std::size_t index);

/// The claims that the script hears of.
few<std::size_t> sent_claims(const call& wanted);

/// With a cost that can never fit, nothing may be charged.
verb sent_verb(const call& wanted);

/// The decision of a policy that admits everything, or nothing.
decision decide_without_state(const any_policy& policy, std::uint64_t cost);

/// Under the policy and in the epoch that `limit` has now.
void add_claim(call& wanted, claim each, const std::shared_ptr<shared_limit>& limit);

/// The call that gives back one claim of a call that is charged. Its places are free from now on.
call_ptr make_refund(const call& charged, std::size_t index);

}  // namespace dripgate::redis::detail
