// The shared store, as `serve` and `pipe` use it.
#pragma once

#include <memory>

#include <dripgate/redis/store.hpp>

#include "config/settings.hpp"

namespace dripgate::app {

/// Null without a URL. Tries the store before it returns: a malformed URL or a rejected login
/// throws std::invalid_argument, and a store that cannot be reached is logged and tried again.
std::unique_ptr<redis::store> open_store(const store_settings& wanted,
                                         bool watches_for_clashes = false);

}  // namespace dripgate::app
