// Calls that travel together, as the arguments of the script, and its reply as their answers.
// It does no I/O.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "redis/limits/call.hpp"

namespace dripgate::redis::detail {

class batch {
 public:
  /// `time` replaces Redis's own clock.
  explicit batch(std::optional<instant> time = std::nullopt) : time_{time} {}

  /// Adds the call, whose keys must be set, unless the batch is full or is for another time.
  bool add(const call_ptr& wanted);

  const std::vector<call_ptr>& calls() const { return calls_; }

  std::size_t key_count() const { return keys_.size(); }

  std::string to_command(bool with_source) const;

  /// Fills in each call's answers, and returns each call's error.
  std::vector<std::error_code> read_reply(std::string_view reply) const;

 private:
  /// A policy and a cost, with the products that Lua could not work out exactly.
  using packed_terms = std::array<double, 13>;

  /// Equal calls on one key are one operation, which the script repeats.
  struct operation {
    std::size_t offset;  // in `encoded_`
    few<std::size_t> calls;
  };

  struct key_entry {
    std::uint8_t number;
    std::size_t last_operation;
  };

  bool merge(const call& wanted, std::uint8_t terms);
  std::uint8_t number_of(const packed_terms& terms);

  std::optional<instant> time_;
  std::vector<call_ptr> calls_;
  std::vector<operation> operations_;
  std::vector<packed_terms> terms_;
  std::vector<std::string_view> keys_;
  boost::unordered_flat_map<std::string_view, key_entry, std::hash<std::string_view>> key_entries_;
  std::string kinds_;    // for each key
  std::string encoded_;  // for each operation: verb, times, claims, and a key and terms for each
};

}  // namespace dripgate::redis::detail
