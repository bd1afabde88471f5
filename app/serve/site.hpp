// One version of the gateway's own settings, at work. A reload makes another; requests in flight
// keep theirs. Safe from any thread.
#pragma once

#include <cstdint>
#include <memory>

#include <dripgate/http/keys.hpp>

#include "config/settings.hpp"
#include "net/channel.hpp"
#include "usage_error.hpp"

namespace dripgate::app {

class site {
 public:
  /// Throws std::invalid_argument if the upstream's authorities cannot be read.
  site(settings config, std::uint64_t version)
      : config_{std::move(config)},
        version_{version},
        upstream_{config_.upstream.value_or(upstream_settings{})},
        addresses_{config_.trusted_proxies, config_.ipv6_prefix} {
    if (!upstream_.tls) return;
    upstream_tls_ =
        while_reading("upstream_ca", [this] { return make_tls_client(config_.upstream_ca); });
  }

  const settings& config() const { return config_; }
  const http::by_address& addresses() const { return addresses_; }

  /// Rises with each reload.
  std::uint64_t version() const { return version_; }

  /// Only if there is one.
  const upstream_settings& upstream() const { return upstream_; }

  /// Null unless the upstream is https.
  const std::shared_ptr<tls_client>& upstream_tls() const { return upstream_tls_; }

 private:
  settings config_;
  std::uint64_t version_;
  upstream_settings upstream_;
  http::by_address addresses_;
  std::shared_ptr<tls_client> upstream_tls_;
};

}  // namespace dripgate::app
