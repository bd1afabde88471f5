// Tells whether an estimate can still be refunded: not after a new policy, or a reset of its key.
// Not thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>

#include "keys/side_table.hpp"

namespace dripgate::detail {

class epochs {
 public:
  /// Every epoch is below this, which leaves the top bit free.
  static constexpr std::uint32_t end = 1U << 31;

  explicit epochs(std::size_t most_resets) : resets_{most_resets} {}

  std::uint32_t current() const { return current_; }

  void end_for_all() {
    current_ = (current_ + 1) % end;
    oldest_ = current_;
    resets_.clear();
  }

  /// After `until`, a refund of what was reset would change nothing anyway.
  void end_for(std::uint64_t key, instant until, instant now) {
    if (current_ + 1 == end || !resets_.put(key, {until, current_ + 1}, now)) return end_for_all();
    ++current_;
  }

  bool lasts(std::uint64_t key, std::uint32_t epoch, instant now) {
    const reset* const last = resets_.find(key, now);
    return epoch >= (last != nullptr ? last->next_epoch : oldest_) && epoch <= current_;
  }

 private:
  struct reset {
    instant until;
    std::uint32_t next_epoch;
  };

  side_table<reset> resets_;
  std::uint32_t current_ = 0;
  std::uint32_t oldest_ = 0;
};

}  // namespace dripgate::detail
