#include "runtime/open_store.hpp"

#include <spdlog/spdlog.h>

#include "usage_error.hpp"

namespace dripgate::app {

std::unique_ptr<redis::store> open_store(const store_settings& wanted,
                                         redis::store_options options) {
  if (wanted.url.empty()) return nullptr;
  options.prefix = wanted.prefix;
  options.timeout = wanted.timeout;
  options.replicas = wanted.replicas;
  if (wanted.on_error == "local") options.when_failing = redis::on_error::local;
  if (wanted.on_error == "allow") options.when_failing = redis::on_error::allow;
  options.on_status = [mode = wanted.on_error](std::error_code error, std::string_view reason) {
    if (!error) return spdlog::info("the store is back");
    spdlog::warn("the store is down: {} ({}); with --on-store-error {}", error.message(), reason,
                 mode);
  };
  auto store = std::make_unique<redis::store>(wanted.url, std::move(options));
  if (const std::error_code error = store->wait_until_tried();
      error == errc::store_login_rejected) {
    reject("{}: {}", store->location(), error.message());
  }
  return store;
}

redis::store_options warning_of_clashes(const store_settings& wanted) {
  redis::store_options options;
  options.on_clash = [prefix = wanted.prefix](std::string_view name, std::string_view other) {
    spdlog::warn(
        "another process has the rule {:?} under the prefix {:?} with the limit {:?}, and shares "
        "its counts; unless this is a roll-out, give each service its own --store-prefix",
        name, prefix, other);
  };
  return options;
}

}  // namespace dripgate::app
