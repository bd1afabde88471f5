// Everything that flags and a configuration file can say. Plain values.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <dripgate/http/address.hpp>
#include <dripgate/keyed_limiter.hpp>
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

struct timeout_settings {
  nanoseconds idle = 60s;      // between a client's requests
  nanoseconds header = 10s;    // for the whole head of a request
  nanoseconds client = 60s;    // for each piece of a body, to or from a client
  nanoseconds connect = 5s;    // to the upstream
  nanoseconds upstream = 60s;  // for each piece to or from it
  nanoseconds pooled = 4s;     // Node closes idle connections at 5 s
  nanoseconds tunnel = 1h;     // of silence on a WebSocket
  nanoseconds drain = 10s;     // after SIGTERM
};

struct store_settings {
  std::string url;  // empty for none
  std::string prefix = "dripgate";
  std::string on_error = "local";
  nanoseconds timeout = 100ms;
  std::uint64_t replicas = 0;  // zero if they are only counted

  bool operator==(const store_settings&) const = default;
};

struct upstream_settings {
  bool tls = false;
  std::string host;
  std::string port;
  std::string authority;  // as the URL had it

  std::string url() const { return (tls ? "https://" : "http://") + authority; }
};

/// What only a restart can change.
struct fixed_settings {
  std::string listen = "127.0.0.1:8080";
  std::string admin;
  std::size_t threads = 0;  // zero for one on each core
  std::size_t max_keys = keyed_options{}.max_keys;
  std::size_t max_connections = 50'000;
  std::string forward_auth;
  store_settings store;

  bool operator==(const fixed_settings&) const = default;
};

struct settings {
  fixed_settings fixed;

  std::optional<upstream_settings> upstream;
  std::string upstream_ca;
  std::optional<bool> preserve_host;      // by default, unless the upstream is https
  std::optional<bool> forwarded_headers;  // likewise

  std::vector<http::network> trusted_proxies;
  unsigned ipv6_prefix = 56;
  std::vector<std::string> exempt_paths;
  nanoseconds wait{};
  timeout_settings timeouts;
  std::vector<rule_settings> rules;
};

}  // namespace dripgate::app
