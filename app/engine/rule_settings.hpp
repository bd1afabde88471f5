// What the engine is told to enforce. Plain values.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <dripgate/http/address.hpp>
#include <dripgate/policy/any_policy.hpp>
#include <dripgate/redis/sha256.hpp>

namespace dripgate::app {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

struct key_source {
  enum class kind : std::uint8_t { global, ip, header };

  kind from = kind::global;
  std::string header;
};

struct tier_settings {
  std::string name;
  any_policy limit = token_bucket::unlimited();
  std::vector<redis::sha256_digest> keys;
};

struct rule_settings {
  std::string name;
  std::string path;  // empty for any; likewise the methods and the host
  std::vector<std::string> methods;
  std::string host;

  key_source by;
  any_policy limit = token_bucket::unlimited();
  std::uint64_t cost = 1;
  std::optional<nanoseconds> wait;
  std::vector<http::network> exempt;
  std::vector<tier_settings> tiers;
  bool dry_run = false;
  bool spread = false;  // over a cluster's slots
};

struct rule_set_settings {
  std::vector<http::network> trusted_proxies;
  unsigned ipv6_prefix = 56;
  std::vector<std::string> exempt_paths;
  nanoseconds wait{};  // for a rule that names none
  std::vector<rule_settings> rules;
};

}  // namespace dripgate::app
