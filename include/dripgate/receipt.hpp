// Estimate, then settle: take what a call may cost now, and correct it once the cost is known.
// Threads: a receipt belongs to one thread at a time; `try_reserve_all` is safe from any.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/gate.hpp>

namespace dripgate {

/// What came of a call: the decision, each limit's part in it and, if it admitted, the right to
/// settle once. Dropping the receipt keeps the estimate. Its limiters must outlive it.
class [[nodiscard]] receipt : public joint_decision {
 public:
  /// A refusal with nothing to settle. A receipt can be moved, but not copied.
  receipt() = default;
  receipt(receipt&&) = default;
  receipt& operator=(receipt&&) = default;
  ~receipt() = default;

  /// Gives the real cost for each limit, in the order of the claims. What was not used is
  /// refunded as far as the promise allows, which wakes those who wait for it. An excess becomes a
  /// debt. Throws std::logic_error if there is nothing to settle, and std::invalid_argument for the
  /// wrong number of costs or one above 10^12.
  void settle(std::span<const std::uint64_t> actual);
  void settle(std::initializer_list<units> actual);
  void settle(units actual) { settle({actual}); }

  /// Whether it was admitted, and is not yet settled.
  bool can_settle() const { return is_open_ && !claims_.empty(); }

  /// Each limit's own decision, in the order of the claims. They are valid while the receipt is
  /// neither moved nor assigned.
  std::span<const decision> decisions() const {
    return claims_.size() == 1 ? std::span<const decision>{static_cast<const decision*>(this), 1}
                               : decisions_;
  }

  // For the library's own parts:

  /// `while_open` is released when the receipt is settled or dropped.
  receipt(std::vector<claim> claims, std::span<const decision> answers,
          std::shared_ptr<void> while_open = {});

  /// Likewise, in the memory that it already has.
  void assign(std::span<const claim> claims, std::span<const decision> answers);

  std::span<const claim> claims() const { return claims_; }

 private:
  void keep(std::span<const decision> answers);

  std::vector<claim> claims_;
  std::vector<decision> decisions_;  // empty for one claim, whose decision is the joint one
  std::shared_ptr<void> while_open_;
  bool is_open_ = false;
};

/// Like `try_acquire_all`, with costs that are estimates. Throws like `try_acquire_all`.
receipt try_reserve_all(std::vector<claim> claims);
template <std::same_as<claim>... Claims>
receipt try_reserve_all(const claim& first, const Claims&... more) {
  return try_reserve_all(std::vector{first, more...});
}

}  // namespace dripgate
