// The limits that a throttle was made from, and the clock that they all read.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include <dripgate/demand.hpp>
#include <dripgate/limiter.hpp>

namespace dripgate::detail {

class own_limits {
 public:
  own_limits(const std::vector<limit_source>& sources, clock_ref given) : clock_{given} {
    for (const limit_source& each : sources) {
      gate* const* const borrowed = std::get_if<gate*>(&each.get());
      if (borrowed != nullptr && clock_.manual() == nullptr) clock_ = (*borrowed)->clock();
    }
    for (const limit_source& each : sources) {
      if (const auto* const policy = std::get_if<any_policy>(&each.get())) {
        gates_.push_back(owned_.emplace_back(std::make_unique<limiter<>>(*policy, clock_)).get());
      } else {
        check_clock_of(*gates_.emplace_back(std::get<gate*>(each.get())));
      }
    }
  }

  clock_ref clock() const { return clock_; }
  std::span<gate* const> gates() const { return gates_; }

  /// A store keeps its own time, but a local limit is asked as of the throttle's instants.
  void check_clock_of(const gate& limit) const {
    if (limit.clock().manual() != clock_.manual() && limit.remote() == nullptr) reject_clock();
  }

 private:
  [[noreturn, gnu::noinline]] static void reject_clock() {
    throw std::invalid_argument{
        "a throttle and its limiters must read one clock: give the manual clock to each of them"};
  }

  clock_ref clock_;
  std::vector<std::unique_ptr<gate>> owned_;
  std::vector<gate*> gates_;
};

}  // namespace dripgate::detail
