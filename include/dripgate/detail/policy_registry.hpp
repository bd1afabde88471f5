// The policies that calls have brought to one limiter, by the short ids that its slots keep.
// Safe from any thread.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>

#include <dripgate/detail/kept_state.hpp>
#include <dripgate/detail/packed_policy.hpp>
#include <dripgate/detail/spin_lock.hpp>

namespace dripgate::detail {

class policy_registry {
 public:
  static constexpr policy_id ids = 1U << policy_id_bits;

  policy_registry();
  policy_registry(const policy_registry&) = delete;
  policy_registry& operator=(const policy_registry&) = delete;
  ~policy_registry();

  /// For an id from a slot, under that slot's lock. It takes no lock itself.
  const packed_policy& operator[](policy_id id) const {
    return (*chunks_[id / chunk_size])[id % chunk_size];
  }

  /// Nothing, if all ids are taken. Put it into its slot before that slot's lock is released.
  std::optional<policy_id> id_of(const packed_policy& policy);

  // Frees the ids that are neither kept nor asked for between the first call and the last:
  void begin_census();
  void keep(policy_id id);
  void end_census();

 private:
  static constexpr std::size_t chunk_size = 1024;
  struct index;

  std::array<std::unique_ptr<std::array<packed_policy, chunk_size>>, ids / chunk_size> chunks_;
  alignas(cache_line) spin_lock lock_;
  std::unique_ptr<index> index_;  // null until a call brings a policy
};

}  // namespace dripgate::detail
