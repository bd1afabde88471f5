// The shared store, as the program uses it.
#pragma once

#include <memory>

#include <dripgate/redis/store.hpp>

#include "config/settings.hpp"

namespace dripgate::app {

/// Null without a URL. Tries the store before it returns: a malformed URL or a rejected login
/// throws std::invalid_argument, and a store that cannot be reached is logged and tried again.
std::unique_ptr<redis::store> open_store(const store_settings& wanted,
                                         redis::store_options options = {});

/// Options for a store whose limits are rules, which tell when two services share them by mistake.
redis::store_options warning_of_clashes(const store_settings& wanted);

}  // namespace dripgate::app
