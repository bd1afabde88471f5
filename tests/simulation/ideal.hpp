// What the pure policies would admit of a service's calls: one queue, no distance, and a look at
// every waiter each millisecond.
#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include <dripgate/limiter.hpp>

#include "simulation/plan.hpp"

namespace dripgate::testing {

/// The limit's index, its key, and its process.
using state_name = std::tuple<std::size_t, std::size_t, std::size_t>;

inline state_name state_of(const service_plan& service, std::size_t index, const call_plan& call) {
  const limit_plan& limit = service.limits[index];
  return {index, limit.is_keyed ? call.key : 0, limit.is_shared ? 0 : call.process};
}

inline bool is_held(const service_plan& service, const call_plan& call) {
  return service.hold && (call.key == 0 || !service.limits.front().is_keyed);
}

class ideal_service {
 public:
  explicit ideal_service(const service_plan& service)
      : service_{&service}, admitted_(service.limits.size()) {}

  /// Gives the units admitted by `end`, for each limit.
  std::vector<std::uint64_t> run(const std::vector<call_plan>& calls, std::size_t own_index,
                                 nanoseconds end) {
    nanoseconds tick{};
    for (const call_plan& each : calls) {
      if (each.service != own_index) continue;
      for (; tick < each.at; tick += 1ms) serve(tick);
      waiting_.push_back(&each);
      if (waiting_.size() == 1 || service_->wait == 0s) serve(each.at);
    }
    for (; !waiting_.empty() && tick < end; tick += 1ms) serve(tick);
    return admitted_;
  }

 private:
  void serve(nanoseconds time) {
    clock_.set(timeline::start + time);
    while (!running_.empty() && running_.front().first <= time) running_.pop_front();
    if (service_->hold && time >= service_->hold->first && time < service_->hold->second) {
      for (const call_plan* const each : waiting_) {
        if (is_held(*service_, *each))
          state(0, *each).hold_until(timeline::start + service_->hold->second);
      }
    }
    std::set<state_name> blocked;
    waiting_.remove_if([&](const call_plan* each) {
      return time > each->at + service_->wait || admit(*each, time, blocked);
    });
  }

  bool admit(const call_plan& call, nanoseconds time, std::set<state_name>& blocked) {
    const std::size_t limits = service_->limits.size();
    for (std::size_t i = 0; i < limits; ++i) {
      if (blocked.contains(state_of(*service_, i, call))) return false;
    }
    for (std::size_t i = 0; i < limits; ++i) {
      if (state(i, call).peek(call.costs[i])) continue;
      blocked.insert(state_of(*service_, i, call));
      return false;
    }
    for (std::size_t i = 0; i < limits; ++i) {
      receipt taken = state(i, call).try_reserve(call.costs[i]);
      admitted_[i] += taken ? call.costs[i] : 0;
      if (taken.counts_places())
        running_.emplace_back(time + service_->call_length, std::move(taken));
    }
    return true;
  }

  limiter<>& state(std::size_t index, const call_plan& call) {
    return states_
        .try_emplace(state_of(*service_, index, call), service_->limits[index].policy_for(call.key),
                     clock_)
        .first->second;
  }

  const service_plan* service_;
  manual_clock clock_;
  std::map<state_name, limiter<>> states_;
  std::list<const call_plan*> waiting_;
  std::list<std::pair<nanoseconds, receipt>> running_;  // each with its end
  std::vector<std::uint64_t> admitted_;
};

}  // namespace dripgate::testing
