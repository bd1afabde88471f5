// One key's *leases*: units that this process has paid for in the store, and may spend by itself
// within a term. It decides when to renew and how much. A state machine with no clock, lock or I/O.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include <boost/container/small_vector.hpp>

#include <dripgate/claim.hpp>
#include <dripgate/decision.hpp>

namespace dripgate::redis::detail {

/// Whether what a lease has left at its end goes back. A bucket's has refilled by then.
inline bool gives_back(const any_policy& policy) {
  return policy.get_if<token_bucket>() == nullptr;
}

/// A caller who is told to wait less than this loses little if units come back sooner.
inline constexpr std::chrono::seconds long_wait{1};

struct lease {
  std::uint64_t left = 0;
  instant ends;        // on this process's clock
  instant charged_at;  // on the store's
  std::uint32_t epoch = 0;
  bool goes_back = false;
  dripgate::detail::packed_policy policy;
};

/// What the size of a lease depends on, beside the key's own use.
struct lease_context {
  any_policy policy;
  std::uint64_t processes = 1;
  std::chrono::nanoseconds round_trip{};
};

/// The store is asked for one cost several times over, and grants as many as fit.
struct lease_order {
  static constexpr std::uint64_t most_times = 250;

  std::uint64_t cost = 0;
  std::uint64_t times = 0;
};

class leased_key {
 public:
  using leases = boost::container::small_vector<lease, 2>;

  /// For the calls that bring this policy, or none.
  leased_key(std::chrono::nanoseconds term, const dripgate::detail::packed_policy& brought)
      : term_{term}, brought_{brought} {}

  const dripgate::detail::packed_policy& brought() const { return brought_; }

  /// Admits `wanted` if a lease covers it that lasts beyond `needed_until`, and may charge that.
  bool admits(claim& wanted, bool charges, instant now, instant needed_until, decision& answer) {
    if (!leases_.empty() && leases_.front().ends <= now) [[unlikely]] {
      drop_lost(now);
    }
    lease* const paid = covering(wanted.cost, needed_until);
    if (paid == nullptr) return false;
    if (charges) {
      paid->left -= wanted.cost;
      held_ -= wanted.cost;
      wanted.charged_at = paid->charged_at;
      wanted.epoch = paid->epoch;
      note_use(wanted.cost, now);
    }
    answer = as_decision(decision::outcome::admitted, now, now);
    return true;
  }

  /// While the store is drained, calls are refused here until it is worth asking again.
  bool refuses(std::uint64_t cost, instant now, decision& answer) const {
    if (now >= refuses_until_ || cost != usual_cost_) return false;
    answer = as_decision(decision::outcome::refused, std::max(refuses_until_, fits_at_), now);
    return true;
  }

  /// The store's answer to a call, as this process should tell it.
  decision amend(const decision& answer, const any_policy& policy, instant now);

  /// For every admission, whether a lease or the store gave it.
  void note_use(std::uint64_t cost, instant now) {
    if (now - counted_since_ >= term_) [[unlikely]] {
      start_counting_anew(now);
    }
    used_ += cost;
    credit_ += cost;
  }

  /// Returns units to the lease that `charged` came from, if that still lasts.
  bool put_back(const claim& charged, std::uint64_t units, instant now);

  bool runs_low(instant now) const {
    return (held_ < low_mark_ || now >= renew_at_) && may_renew(now);
  }

  /// For a call of this cost. If it gives an order, `end_renewal` or `fail_renewal` must follow.
  std::optional<lease_order> begin_renewal(std::uint64_t cost, const lease_context& context,
                                           instant now);

  /// `paid` is the order's claim as the store left it, and `last` its last answer. Gives when the
  /// new lease ends, if what is left of it must then go back.
  std::optional<instant> end_renewal(const claim& paid, std::uint64_t times, const decision& last,
                                     const any_policy& policy, instant now);
  void fail_renewal(instant now);

  /// Nothing more is spent of the leases so far, or of one that is on its way.
  void end();
  void pause_renewals(instant now) { next_renewal_ = now + term_; }

  /// Takes out the leases that have ended, and gives those that go back.
  leases take_unused(instant now);

  /// Whether it can be forgotten.
  bool is_idle(instant now) const;

 private:
  lease* covering(std::uint64_t cost, instant until) {
    for (lease& each : leases_) {
      if (each.left >= cost && each.ends > until) return &each;
    }
    return nullptr;
  }

  decision as_decision(decision::outcome result, instant fits_at, instant now) const {
    using dripgate::detail::ticks, dripgate::detail::times;
    const bool is_admitted = result == decision::outcome::admitted;
    return decision::raw{.result = result,
                         .reason = is_admitted ? decision::cause::policy : reason_,
                         .count = count_,
                         .period = period_,
                         .ticks_per_ns = refill_count_,
                         .room = times(is_admitted ? room_ + held_ : 0, ticks(period_)),
                         .wait = times(ticks(fits_at - now), refill_count_),
                         .rest = times(ticks(std::max(rests_at_, fits_at) - now), refill_count_)};
  }

  bool may_renew(instant now) const { return !renewal_ && now >= next_renewal_; }
  void note_room(std::uint64_t room, const any_policy& policy, instant now);
  void drop_lost(instant now);
  void start_counting_anew(instant now);
  std::uint64_t recent_use(instant now) const;
  std::uint64_t most_to_hold(std::uint64_t cost, const lease_context& context, instant now) const;
  template <class Predicate>
  leases take_out(const Predicate& is_taken);

  struct renewal {
    instant asked_at;
    lease_order order;
    bool is_void = false;
  };

  std::chrono::nanoseconds term_;
  dripgate::detail::packed_policy brought_;
  leases leases_;
  std::uint64_t held_ = 0;  // in all of them

  // The use in this term and in the one before.
  instant counted_since_;
  std::uint64_t used_ = 0;
  std::uint64_t used_before_ = 0;
  std::uint64_t credit_ = 0;  // all use, less a multiple of what leases left unused
  instant near_limit_until_;

  std::optional<renewal> renewal_;
  std::uint64_t usual_cost_ = 0;  // of the call that began the last renewal
  std::uint64_t low_mark_ = 0;
  instant renew_at_ = instant::max();
  instant next_renewal_;  // at the earliest

  // What the store said to the last renewal.
  std::uint64_t count_ = 0;
  std::chrono::nanoseconds period_{};
  std::uint64_t refill_count_ = 1;
  decision::cause reason_ = decision::cause::policy;
  std::uint64_t room_ = 0;
  std::uint64_t granted_ = 0;
  instant rests_at_;
  instant fits_at_;
  instant refuses_until_;
};

}  // namespace dripgate::redis::detail
