// Estimate, then settle: take what a call may cost now, and correct it once the cost is known.
// Threads: a receipt belongs to one thread at a time; `try_reserve_all` is safe from any.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/gate.hpp>

namespace dripgate {

/// The decision on an estimate and, if it admitted, the right to settle once. Dropping the receipt
/// keeps the estimate. Its limiters must outlive it.
class [[nodiscard]] receipt : public joint_decision {
 public:
  /// A refusal with nothing to settle. A receipt can be moved, but not copied.
  receipt() = default;
  receipt(receipt&&) = default;
  receipt& operator=(receipt&&) = default;
  ~receipt() = default;

  /// Gives the real cost for each limit, in the order of the claims. What was not used is
  /// refunded as far as the promise allows, and an excess becomes a debt. Throws std::logic_error
  /// if there is nothing to settle, and std::invalid_argument for the wrong number of costs or
  /// one above 10^12.
  void settle(std::span<const std::uint64_t> actual);
  void settle(std::initializer_list<units> actual);
  void settle(units actual) { settle({actual}); }

  /// Whether it was admitted, and is not yet settled.
  bool can_settle() const { return !charged_.empty(); }

  // For the library's own parts:

  using listener = std::function<void(std::span<const claim>)>;

  receipt(const joint_decision& answer, std::vector<claim> charged, listener on_settled = {})
      : joint_decision{answer},
        charged_{answer ? std::move(charged) : std::vector<claim>{}},
        on_settled_{std::move(on_settled)} {}

 private:
  std::vector<claim> charged_;
  listener on_settled_;
};

/// Like `try_acquire_all`, with costs that are estimates. Throws like `try_acquire_all`.
receipt try_reserve_all(std::vector<claim> claims);
template <std::same_as<claim>... Claims>
receipt try_reserve_all(const claim& first, const Claims&... more) {
  return try_reserve_all(std::vector{first, more...});
}

}  // namespace dripgate
