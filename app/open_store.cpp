#include "open_store.hpp"

#include <spdlog/spdlog.h>

#include "usage_error.hpp"

namespace dripgate::app {

std::unique_ptr<redis::store> open_store(const store_settings& wanted) {
  if (wanted.url.empty()) return nullptr;
  redis::store_options options{.prefix = wanted.prefix, .timeout = wanted.timeout};
  if (wanted.on_error == "local") options.when_failing = redis::on_error::local;
  if (wanted.on_error == "allow") options.when_failing = redis::on_error::allow;
  options.on_status = [mode = wanted.on_error](std::error_code error, std::string_view reason) {
    if (!error) return spdlog::info("the store is back");
    spdlog::warn("the store is down: {} ({}); still trying, with --on-store-error {}",
                 error.message(), reason, mode);
  };
  auto store = std::make_unique<redis::store>(wanted.url, std::move(options));
  if (const std::error_code error = store->wait_until_tried();
      error == errc::store_login_rejected) {
    reject("{}: {}", store->location(), error.message());
  }
  return store;
}

}  // namespace dripgate::app
