// How a store spreads its keys, and so which keys may share a command.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace dripgate::redis::detail {

enum class layout : std::uint8_t {
  unknown,
  one_server,     // any keys may
  cluster,        // those of one slot may, and a script may reach further ones on its node
  hidden_shards,  // none may: a proxy could run the command on the shard of its first key alone
};

inline constexpr std::size_t slot_count = 16'384;

/// Equal for keys that may share a command. In a cluster, it is the slot.
using route = std::uint64_t;

route route_of(layout keys, std::string_view key);

}  // namespace dripgate::redis::detail
