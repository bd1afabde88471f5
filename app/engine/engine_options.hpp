// What an engine stands on, which no reload changes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include <dripgate/http/address.hpp>
#include <dripgate/keyed_limiter.hpp>
#include <dripgate/redis/store.hpp>

#include "engine/rule_settings.hpp"

namespace dripgate::app {

struct engine_options {
  std::size_t desks = 1;
  std::size_t max_keys = keyed_options{}.max_keys;
  redis::store* store = nullptr;  // or the limits are this process's own
  nanoseconds lease{};            // the term of its leases, if any
  clock_ref clock{};

  /// Hears of one refusal in ten seconds for each rule, and of how many came between.
  std::function<void(const rule_settings&, const http::address& client, std::uint64_t skipped)>
      on_refusal{};
};

}  // namespace dripgate::app
