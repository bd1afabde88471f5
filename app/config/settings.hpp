// Everything that flags and a configuration file can say. Plain values.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <dripgate/keyed_limiter.hpp>

#include "engine/rule_settings.hpp"

namespace dripgate::app {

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
  nanoseconds lease{};         // zero for none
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

struct settings : rule_set_settings {
  fixed_settings fixed;

  std::optional<upstream_settings> upstream;
  std::string upstream_ca;
  std::optional<bool> preserve_host;      // by default, unless the upstream is https
  std::optional<bool> forwarded_headers;  // likewise

  timeout_settings timeouts;
};

}  // namespace dripgate::app
