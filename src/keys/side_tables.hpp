// What a shard keeps beside its slots.
#pragma once

#include <dripgate/detail/key_shard.hpp>

#include "keys/carried_use.hpp"
#include "keys/epochs.hpp"
#include "keys/floors.hpp"
#include "keys/side_table.hpp"

namespace dripgate::detail {

/// All but places in flight, which are neither folded nor carried.
template <class Kind>
concept rate_policy = !std::same_as<Kind, in_flight>;

struct key_shard::side_tables {
  struct hold {
    instant until;
  };

  /// Keys do not spread evenly, so a shard has room for well over its share.
  explicit side_tables(const table_plan& plan)
      : most{plan.shards() == 1 ? plan.max_keys() : (2 * plan.max_keys() / plan.shards()) + 32} {}

  std::size_t most;
  side_table<hold> holds{most};
  side_table<carried_use> carried{most};
  detail::epochs epochs{most};
  detail::floors floors;
};

}  // namespace dripgate::detail
