// One thing that a limiter wants of the store, from its start to its answer.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include <boost/container/small_vector.hpp>

#include <dripgate/gate.hpp>

namespace dripgate::redis::detail {

class shared_limit;

/// As the script numbers them.
enum class verb : std::uint8_t { peek, acquire, settle, reset };

template <class Value>
using few = boost::container::small_vector<Value, 1>;

template <class List>
auto span_of(List& list) {
  return std::span{list.data(), list.size()};
}

/// A claim's limit, with the policy that it had when the call began.
struct target {
  std::shared_ptr<shared_limit> limit;
  any_policy rule;
  std::string key;  // in Redis; set once it is known whether that is a cluster

  /// A policy that admits everything, or nothing, keeps no state.
  bool has_state() const { return rule.count() > 0; }
};

struct call {
  verb action = verb::peek;
  few<claim> claims;
  few<target> targets;       // one for each claim
  few<decision> answers;     // likewise
  std::uint64_t actual = 0;  // for `settle`
  remote_gate::answer_handler handler;

  instant started;  // on the store's clock
  std::chrono::steady_clock::time_point deadline;
  bool done = false;
};

using call_ptr = std::shared_ptr<call>;

}  // namespace dripgate::redis::detail
