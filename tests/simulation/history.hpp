// What happened in one run, and the two things that are done with it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "simulation/plan.hpp"

namespace dripgate::testing {

enum class ending : std::uint8_t { admitted, refused, cancelled, overloaded, failed };

struct call_record {
  int endings = 0;
  ending how = ending::failed;
  nanoseconds ended{};
};

struct history {
  std::vector<call_record> calls;      // as in the plan
  std::vector<call_record> flood;      // all on new keys, and each key twice
  std::vector<std::uint64_t> metered;  // for each service with a meter, what that was charged
  std::vector<std::vector<call_record>> probes;  // for each service, once all is over
  nanoseconds probes_began{};
  nanoseconds slowest_answer{};  // of the store
  std::size_t still_waiting = 0;
  bool store_is_up = true;
};

/// Runs the plan, with the Redis on this port.
history play(const plan& wanted, int port);

/// The ways in which the run broke the promise, each beginning with the name of its row.
std::vector<std::string> breaches(const plan& wanted, const history& seen);

/// How many calls a rested service admits at once.
std::uint64_t allowance_of(const service_plan& service);

}  // namespace dripgate::testing
