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
enum class verb : std::uint8_t { peek, acquire, book, settle, reset };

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

  /// A policy that admits everything, or nothing, keeps no state.
  bool has_state() const { return policy.count() > 0; }
};

struct call {
  verb action = verb::peek;
  few<claim> claims;
  few<target> targets;       // one for each claim
  few<decision> answers;     // likewise
  std::uint64_t actual = 0;  // for `settle`
  bool is_expendable = false;
  dripgate::detail::answer_handler handler;

  /// Set for a part of a larger call, which then hears of its end in place of the client.
  std::function<void(const outcome&)> on_part_ended;

  instant started;  // on the store's clock
  std::chrono::steady_clock::time_point queued_at;
  bool done = false;

  bool charges() const { return action == verb::acquire || action == verb::book; }
  bool decides() const { return action == verb::peek || charges(); }

  bool needs_store() const { return std::ranges::any_of(targets, &target::has_state); }

  /// Answers the claims whose policy has no state, and admits the others.
  void answer_without_state();
};

using call_ptr = std::shared_ptr<call>;

call_ptr make_call(verb action);

/// The decision of a policy that admits everything, or nothing.
decision decide_without_state(const any_policy& policy, std::uint64_t cost);

/// Under the policy and in the epoch that `limit` has now.
void add_claim(call& wanted, claim each, const std::shared_ptr<shared_limit>& limit);

}  // namespace dripgate::redis::detail
