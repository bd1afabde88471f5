// Calls that travel together, as the arguments of the script. It does no I/O.
#pragma once

#include <array>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "redis/limits/call.hpp"
#include "redis/transport/transport.hpp"

namespace dripgate::redis::detail {

class batch {
 public:
  /// A policy and a cost, with the products that Lua could not work out exactly.
  using packed_terms = std::array<double, 16>;

  /// `time` replaces Redis's own clock.
  explicit batch(std::optional<instant> time = std::nullopt) : time_{time} {}

  /// Adds the call, whose keys must be set, unless the batch is full or is for another time. Calls
  /// with different routes must be for one node of a cluster, and come in order of their slots.
  bool add(const call_ptr& wanted, route to);

  /// That of the first call.
  route destination() const { return first_route_; }
  bool has_several_slots() const { return last_route_ != first_route_; }

  const std::vector<call_ptr>& calls() const { return calls_; }

  std::size_t key_count() const { return keys_.size(); }

  std::string to_command(bool with_source) const;

  /// Fills in each call's answers, and returns each call's error.
  std::vector<std::error_code> read_reply(std::string_view reply) const;

 private:
  /// Equal calls on one key are one operation, which the script repeats.
  struct operation {
    std::size_t offset;  // in `encoded_`
    few<std::size_t> calls;
  };

  struct key_entry {
    std::size_t number = 0;
    std::size_t last_operation = 0;
  };

  bool lays_out_otherwise(const call& wanted) const;
  key_entry& entry_for(const call& wanted, const target& of);
  bool merge(const call& wanted, std::uint8_t terms);
  std::uint8_t number_of(const packed_terms& terms);

  std::optional<instant> time_;
  std::vector<call_ptr> calls_;
  std::vector<operation> operations_;
  std::vector<packed_terms> terms_;
  std::vector<std::string_view> keys_;
  boost::unordered_flat_map<std::string_view, key_entry, std::hash<std::string_view>> key_entries_;
  std::pmr::monotonic_buffer_resource siblings_;  // the keys that no call holds
  std::size_t states_ = 0;
  std::vector<const shared_limit*> plain_limits_;
  std::vector<const shared_limit*> mixing_limits_;
  route first_route_ = 0;
  route last_route_ = 0;
  std::size_t declared_keys_ = 0;  // those of the first route
  std::string key_marks_;          // one for each key, as in constants.lua
  std::string encoded_;  // for each operation: verb, times, claims, and a key and terms for each
};

}  // namespace dripgate::redis::detail
