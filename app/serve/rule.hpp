// A rule at work: its limiters and its counts, which outlive a reload. Safe from any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <dripgate/http/keys.hpp>
#include <dripgate/redis/store.hpp>
#include <dripgate/sampler.hpp>

#include "config/matcher.hpp"
#include "config/settings.hpp"
#include "serve/counters.hpp"

namespace dripgate::app {

class rule {
 public:
  enum count : std::uint8_t { admitted, refused, would_refuse, untried, waiting, count_kinds };

  /// Shares the limiters and counts of `previous`, the rule of this name before a reload, but
  /// changes nothing of it until `take_over`.
  rule(const rule_settings& spec, const settings& config, redis::store* store,
       const rule* previous);
  void take_over(const rule& previous) const;

  const rule_settings& spec() const { return *spec_; }
  const matcher& scope() const { return scope_; }
  nanoseconds wait() const { return wait_; }

  struct charge {
    claim wanted;
    std::string_view name;  // for the headers
  };

  /// Throws `http::bad_request` if the header that holds the key is repeated.
  charge charge_for(const http::request_view& request, const http::by_address& addresses,
                    const http::address& client) const;

  counters<count_kinds>& counts() const { return record_->counts; }

  /// Counts a refusal, and logs a few.
  void note_refusal(std::size_t worker, const http::address& client) const;

  /// Over the limiters that are in this process and have keys.
  std::uint64_t live_keys() const;
  std::uint64_t overflowed() const;

 private:
  struct tier {
    std::string name;
    any_policy limit;
    std::shared_ptr<gate> limiter;
  };

  struct record {
    explicit record(std::size_t workers) : counts{workers} {}

    counters<count_kinds> counts;
    sampler log{std::chrono::seconds{10}};
  };

  const tier& tier_of(const redis::sha256_digest& key) const;

  const rule_settings* spec_;
  matcher scope_;
  nanoseconds wait_;
  http::by_header header_;
  std::vector<tier> tiers_;  // the first is for keys that no tier lists
  std::map<redis::sha256_digest, std::size_t> listed_;
  std::shared_ptr<record> record_;
};

}  // namespace dripgate::app
