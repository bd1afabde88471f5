// All that one seed decides: the processes, their limits, the calls and the troubles. Plain values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <dripgate/policy/any_policy.hpp>
#include <dripgate/redis/store.hpp>

#include "simulation/virtual_link.hpp"

namespace dripgate::testing {

/// Calls and troubles lie within this span from the start.
inline constexpr nanoseconds busy_time = 3s;

/// A key that calls so seldom that no limit of its own ever refuses it.
inline constexpr std::size_t bystander = 1'000'000;

struct limit_plan {
  any_policy policy;
  bool is_keyed = false;
  bool is_shared = false;
  std::uint64_t cost = 1;                 // the most, if costs vary
  std::optional<any_policy> of_odd_keys;  // which their calls bring
  bool is_meter = false;  // it never refuses or forgets, and so tells what was charged

  const any_policy& policy_for(std::size_t key) const {
    return of_odd_keys && key % 2 == 1 ? *of_odd_keys : policy;
  }
};

/// Limits that each call passes together. No two services share one.
struct service_plan {
  bool uses_engine = false;  // or else a throttle
  std::vector<limit_plan> limits;
  nanoseconds wait{};
  bool fails_early = true;
  bool costs_vary = false;
  bool has_cancels = false;
  std::optional<any_policy> dry_limit;

  // Only for a throttle:
  bool is_fair = false;
  bool has_priorities = false;
  nanoseconds call_length{};                                // for which a call keeps its places
  std::optional<std::pair<nanoseconds, nanoseconds>> hold;  // of key 0 on the first limit
};

struct call_plan {
  nanoseconds at{};
  std::size_t process = 0;
  std::size_t service = 0;
  std::size_t key = 0;
  std::vector<std::uint64_t> costs;  // one for each limit
  std::optional<nanoseconds> cancelled_after;
  int priority = 0;
};

struct outage_plan {
  nanoseconds from;
  nanoseconds until;
  std::size_t processes;  // the first so many
  virtual_link::health health;
};

/// Many calls at once, on new keys of a rule that no service uses.
struct flood_plan {
  nanoseconds at;
  std::size_t calls;
  bool is_dry;
};

/// Each adds or removes a generous rule for every service, so that all waiters must begin again.
/// Or it adds or removes only an unrelated one, so that none must.
struct reload_plan {
  nanoseconds at;
  bool touches_services;
};

struct plan {
  static plan draw(std::uint64_t seed);
  std::string in_words() const;

  std::uint64_t seed = 0;
  std::size_t processes = 1;
  bool has_store = false;
  virtual_link::distance distance;
  redis::on_error when_failing = redis::on_error::deny;
  nanoseconds lease{};  // for every shared limit
  std::vector<service_plan> services;
  std::vector<call_plan> calls;  // in order of time
  std::optional<outage_plan> outage;
  std::optional<flood_plan> flood;
  std::vector<reload_plan> reloads;
};

}  // namespace dripgate::testing
