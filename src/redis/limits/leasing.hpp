// Where leases meet a store's calls: which claims they cover, and the calls that renew them.
// It does no I/O, and is safe from any thread.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <vector>

#include "redis/limits/call.hpp"
#include "redis/limits/shared_limit.hpp"

namespace dripgate::redis::detail {

class leasing {
 public:
  /// How the store stands.
  struct reach {
    std::uint64_t processes = 0;
    std::chrono::nanoseconds round_trip{};
  };

  enum class verdict : std::uint8_t { none, answered, answered_and_low };

  /// Before the first call on a limit with leases.
  void prepare();

  /// Answers a claim on a limit with leases, if that needs no store.
  static verdict answer(shared_limit& limit, claim& wanted, intent purpose, decision& answer) {
    const bool charges = purpose == intent::acquire;
    const bool looks = purpose == intent::check || purpose == intent::peek;
    if (wanted.cost == 0 || (!charges && !looks)) return verdict::none;
    return limit.leases()->with(wanted, [&](leased_key& key, instant now) {
      if (key.admits(wanted, charges, now, now, answer)) [[likely]] {
        return charges && key.runs_low(now) ? verdict::answered_and_low : verdict::answered;
      }
      const bool is_refused = purpose != intent::peek && key.refuses(wanted.cost, now, answer);
      return is_refused ? verdict::answered : verdict::none;
    });
  }

  /// The call that renews the lease for `wanted`, or null if none is due.
  static call_ptr renewal_for(const std::shared_ptr<shared_limit>& limit, const claim& wanted,
                              reach store);

  /// For a call that is about to be sent. Charges to leases the claims that they cover, and gives
  /// the renewals that are to follow it.
  few<call_ptr> cover(call& wanted, reach store);

  /// Amends the store's answers by what the leases hold. Says whether the call was refused only for
  /// units that a renewal ahead of it has since brought here.
  bool note_answer(call& answered, reach store);

  /// Says whether a lease took these units of a charged claim.
  static bool put_back(shared_limit& limit, const claim& charged, std::uint64_t units);

  /// Gives when the new lease ends, if `take_unused` must then be called.
  static std::optional<instant> end_renewal(const call& renewal, std::error_code error);

  /// Claims on what ended leases have left, to be settled at zero.
  static std::vector<claim> take_unused(shared_limit& limit, key_digest key);

  /// The same for all keys, after ending their leases.
  static std::vector<claim> end_all(shared_limit& limit);

 private:
  std::atomic<std::uint32_t>& mark_of(const shared_limit& limit, key_digest key);
  bool was_used_lately(const shared_limit& limit, key_digest key, instant now);

  // Most keys are cold, and should cost no entry in a table. So a first use only leaves a mark,
  // which another key may overwrite.
  std::once_flag has_marks_;
  std::vector<std::atomic<std::uint32_t>> marks_;
};

}  // namespace dripgate::redis::detail
