// A rule at work: its limiter and its counts, which outlive a reload. Safe from any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <dripgate/http/keys.hpp>
#include <dripgate/sampler.hpp>

#include "engine/counters.hpp"
#include "engine/engine_options.hpp"
#include "engine/matcher.hpp"

namespace dripgate::app {

/// Steps that cannot fail, and that together put a reload into force.
using handover = std::vector<std::function<void()>>;

class rule {
 public:
  enum count : std::uint8_t { admitted, refused, would_refuse, untried, waiting, count_kinds };

  /// Shares the limiter and counts of `previous`, the rule of this name before a reload, but
  /// changes nothing of it.
  rule(const rule_settings& spec, nanoseconds usual_wait, const engine_options& options,
       const rule* previous);
  void prepare_handover(handover& steps) const;

  const rule_settings& spec() const { return *spec_; }
  const matcher& scope() const { return scope_; }
  nanoseconds wait() const { return wait_; }

  struct charge {
    claim wanted;
    std::string_view name;  // of the rule, or of its tier
  };

  /// Throws `http::bad_request` if the header that holds the key is repeated.
  charge charge_for(const http::request_view& request, const http::by_address& addresses,
                    const http::address& client) const;

  counters<count_kinds>& counts() const { return record_->counts; }
  void note_refusal(std::size_t desk, const http::address& client) const;

  /// Zero, unless its limiter is in this process and has keys.
  std::uint64_t live_keys() const;
  std::uint64_t overflowed() const;

 private:
  struct tier {
    std::string name;
    any_policy limit;
  };

  struct record {
    explicit record(const engine_options& options)
        : counts{options.desks}, log{10s, options.clock} {}

    counters<count_kinds> counts;
    sampler log;
  };

  bool has_tier_of_other_kind() const;
  bool can_keep_limiter_of(const rule& previous) const;
  void make_limiter();
  const tier& tier_of(const redis::sha256_digest& key) const;

  const rule_settings* spec_;
  const engine_options* options_;
  matcher scope_;
  nanoseconds wait_;
  http::by_header header_;
  std::vector<tier> tiers_;  // the first is for keys that no tier lists
  std::map<redis::sha256_digest, std::size_t> listed_;
  bool mixes_kinds_ = false;
  std::shared_ptr<gate> limiter_;
  const keyed_limiter<>* table_ = nullptr;  // the same, if it is one
  std::shared_ptr<record> record_;
};

}  // namespace dripgate::app
