// When a newcomer's turn would come, counting those ahead of it. It errs early, so a wait that it
// calls hopeless is so. It has no clock or lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include <dripgate/detail/throttle/waiter.hpp>

#include "sighting.hpp"
#include "store_turns.hpp"

namespace dripgate::detail {

/// The estimates that could still be refunded. Safe from any thread, since receipts end anywhere.
class open_estimates {
 public:
  /// They stay open for as long as the result lives, which keeps `owner`, and so this, alive.
  /// Then `on_close` is called, unless all were firm.
  std::shared_ptr<void> open(std::span<const claim> charged, std::shared_ptr<void> owner,
                             std::function<void()> on_close);
  wide on(resource_id resource);

 private:
  std::mutex mutex_;
  std::unordered_map<resource_id, wide> costs_;
};

class forecast {
 public:
  struct outlook {
    instant turn;
    std::size_t binding_index = 0;  // of the claim whose turn is the latest
    bool is_provisional = false;  // it could not count those ahead, but will after the next charge

    /// A shared log reveals only when its first and last calls leave. If that leaves the deadline
    /// in doubt, the turn is `after_doubt` later than when this claim fits.
    std::optional<claim> doubt;
    std::chrono::nanoseconds after_doubt{};
  };

  forecast(const store_turns& turns, bool is_fair) : turns_{&turns}, is_fair_{is_fair} {}

  /// Counts a waiter as ahead of those who come later, until `remove`.
  void add(waiter& entrant, std::size_t binding_index);
  void remove(waiter& leaver);

  open_estimates& estimates() { return estimates_; }

  /// Sets each answer to what the claim would be told at the back of the queue. Where nothing is
  /// known of a shared state, it goes by the answer that is given, or leaves that as it is.
  outlook for_newcomer(std::span<const claim> claims, std::uint64_t flow,
                       std::span<decision> answers, instant deadline, instant now) const;

  /// Likewise, but a limit that does not bind is not blamed for those who wait for one that does.
  outlook foresee(std::span<const claim> claims, std::uint64_t flow, std::span<decision> answers,
                  instant now) const;

  /// The turn of a waiter with no one ahead.
  instant for_head(std::span<const claim> claims, std::span<decision> answers, instant now) const;

 private:
  struct tally {
    series calls{0, 0};
    std::size_t waiters = 0;
  };

  template <class Change>
  void for_each_tally(const waiter& counted, const Change& change);
  series tally_of(std::uint64_t id) const;
  series bound_by(const claim& wanted) const;
  instant turn_of(const claim& wanted, series ahead, decision& answer, instant deadline,
                  instant now, outlook& all) const;

  const store_turns* turns_;
  bool is_fair_;
  std::unordered_map<std::uint64_t, tally> tallies_;
  mutable open_estimates estimates_;
};

}  // namespace dripgate::detail
