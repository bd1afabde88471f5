// The places of one limit on calls in flight. Safe from any thread, without a lock or a clock.
#pragma once

#include <atomic>
#include <cstdint>

#include <dripgate/policy/in_flight.hpp>

namespace dripgate::detail {

class atomic_places {
 public:
  void set_count(std::uint64_t count) { count_ = count; }

  decision check(std::uint64_t cost) const { return policy().check({taken_}, {}, cost); }

  [[gnu::always_inline]] decision take(std::uint64_t cost) {
    const in_flight limit = policy();
    std::uint64_t taken = taken_;
    while (cost <= excess(limit.count(), taken)) {
      if (taken_.compare_exchange_weak(taken, taken + cost)) {
        return limit.check({taken + cost}, {}, 0);
      }
    }
    return limit.check({taken}, {}, cost);
  }

  void give_back(std::uint64_t places) { taken_ -= places; }

 private:
  in_flight policy() const { return {unchecked{}, count_, 0, 0}; }

  std::atomic<std::uint64_t> taken_{0};
  std::atomic<std::uint64_t> count_{0};
};

}  // namespace dripgate::detail
