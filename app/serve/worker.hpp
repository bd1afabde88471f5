// One thread's share of the connections, and what all the threads share.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_set>

#include "engine/desk.hpp"
#include "runtime/latency_histogram.hpp"
#include "serve/site.hpp"
#include "serve/upstream_pool.hpp"

namespace dripgate::app {

/// Safe from any thread.
struct gateway_state {
  enum upstream_fault : std::uint8_t { unreachable, silent, fault_kinds };

  explicit gateway_state(const settings& config)
      : current{std::make_shared<site>(config, 0)},
        upstream_faults{config.fixed.threads},
        latency{config.fixed.threads} {}

  published<site> current;
  std::atomic<bool> draining = false;
  alignas(64) std::atomic<std::size_t> connections = 0;

  counters<fault_kinds> upstream_faults;
  latency_histogram latency;
  sampler upstream_log{std::chrono::seconds{10}};
  std::atomic<bool> warned_of_forwarding = false;
};

class connection;

/// Belongs to its own thread.
struct worker {
  worker(asio::io_context& context, desk& own, gateway_state& common)
      : io{context}, own_desk{own}, index{own.index()}, shared{common} {}

  asio::io_context& io;
  desk& own_desk;
  std::size_t index;
  gateway_state& shared;

  std::unordered_set<connection*> clients;
  upstream_pool pool{io.get_executor()};
};

}  // namespace dripgate::app
