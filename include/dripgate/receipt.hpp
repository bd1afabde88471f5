// Estimate, then settle: take what a call may cost now, and correct it once the cost is known.
// Threads: a receipt belongs to one thread at a time; `try_reserve_all` is safe from any.
#pragma once

#include <array>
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
/// settle once. Dropping the receipt keeps the estimate, and frees the places in flight that it
/// holds. Its limiters must outlive it.
class [[nodiscard]] receipt : public joint_decision {
 public:
  /// A refusal with nothing to settle. A receipt can be moved, but not copied.
  receipt() = default;
  receipt(receipt&& other) noexcept { take_from(other); }
  receipt& operator=(receipt&& other) noexcept {
    if (this != &other) take_from(other);
    return *this;
  }
  ~receipt() { free_places(); }

  /// Gives the real cost for each limit, in the order of the claims. What was not used is
  /// refunded as far as the promise allows, which wakes those who wait for it. An excess becomes a
  /// debt. Places in flight stay as they are, whatever is given for them.
  /// Throws std::logic_error if there is nothing to settle, and std::invalid_argument for the
  /// wrong number of costs or one above 10^12.
  void settle(std::span<const std::uint64_t> actual);
  void settle(std::initializer_list<units> actual);
  void settle(units actual) { settle({actual}); }

  /// Whether it was admitted, and is not yet settled.
  bool can_settle() const { return is_open_; }

  /// Frees its places in flight now, as dropping it would, and wakes those who wait for them.
  [[gnu::always_inline]] void free_places() {
    if (!std::exchange(holds_places_, false)) return;
    if (several_) return free_several_places();
    only_.limit->settle(only_, 0);
    only_.limit->watchers().wake(only_.key);
  }

  /// Each limit's own decision, in the order of the claims. They are valid while the receipt is
  /// neither moved nor assigned.
  std::span<const decision> decisions() const {
    if (is_single()) return {static_cast<const decision*>(this), 1};
    return several_ ? several_->decisions : std::span<const decision>{};
  }

  // For the library's own parts:

  /// `while_open` is released when the receipt has nothing more to settle or to free.
  receipt(std::span<const claim> claims, std::span<const decision> answers,
          std::shared_ptr<void> while_open = {}) {
    assign(claims, answers);
    while_open_ = std::move(while_open);
  }
  receipt(const claim& only, const decision& answer)
      : joint_decision{answer, 0},
        only_{only},
        is_open_{static_cast<bool>(answer)},
        holds_places_{answer && takes_places(only)} {}

  /// Likewise, in the memory that it already has.
  void assign(std::span<const claim> claims, std::span<const decision> answers);

  std::span<const claim> claims() const {
    if (is_single()) return {&only_, 1};
    return several_ ? several_->claims : std::span<const claim>{};
  }

 private:
  struct several {
    std::vector<claim> claims;
    std::vector<decision> decisions;
  };

  bool is_single() const { return only_.limit != nullptr; }
  void take_from(receipt& other);
  void free_several_places() const;

  claim only_;  // whose decision is the joint one
  bool is_open_ = false;
  bool holds_places_ = false;
  std::unique_ptr<several> several_;
  std::shared_ptr<void> while_open_;
};

/// Like `try_acquire_all`, with costs that are estimates, or with places in flight.
/// Throws like `try_acquire_all`.
receipt try_reserve_all(std::span<claim> claims);
inline receipt try_reserve_all(std::vector<claim> claims) {
  return try_reserve_all(std::span{claims});
}
template <std::same_as<claim>... Claims>
receipt try_reserve_all(const claim& first, const Claims&... more) {
  std::array claims{first, more...};
  return try_reserve_all(std::span<claim>{claims});
}

}  // namespace dripgate
