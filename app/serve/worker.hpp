// One thread's share of the connections, and what all the threads share.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_set>

#include <dripgate/throttle.hpp>

#include "serve/counters.hpp"
#include "serve/site.hpp"
#include "serve/upstream_pool.hpp"

namespace dripgate::app {

/// Safe from any thread.
struct services {
  enum upstream_fault : std::uint8_t { unreachable, silent, fault_kinds };

  services(std::size_t workers, std::unique_ptr<redis::store> opened)
      : store{std::move(opened)}, upstream_faults{workers}, latency{workers} {}

  std::unique_ptr<redis::store> store;  // may be null
  throttle waits{std::vector<limit_source>{}};

  std::atomic<std::size_t> connections = 0;
  std::atomic<bool> draining = false;

  counters<fault_kinds> upstream_faults;
  latency_histogram latency;
  sampler upstream_log{std::chrono::seconds{10}};
  std::atomic<bool> warned_of_forwarding = false;
};

class connection;

/// Belongs to its own thread.
struct worker {
  worker(std::size_t number, services& common, std::shared_ptr<const site> first)
      : index{number}, shared{common}, current{std::move(first)} {}

  std::size_t index;
  services& shared;
  std::shared_ptr<const site> current;

  std::unordered_set<connection*> clients;

  asio::io_context io{1};
  upstream_pool pool{io.get_executor()};
};

}  // namespace dripgate::app
