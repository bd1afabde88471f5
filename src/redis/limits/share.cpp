#include "redis/limits/share.hpp"

#include <algorithm>

namespace dripgate::redis::detail {
namespace {

using dripgate::detail::divide_up;
using dripgate::detail::low_half;
using dripgate::detail::ticks;
using dripgate::detail::times;
using dripgate::detail::wide;

std::uint64_t part_of(std::uint64_t whole, std::uint64_t parts) {
  return low_half(divide_up(whole, parts));
}

token_bucket typed_share(const token_bucket& whole, std::uint64_t parts) {
  const bool can_stretch = ticks(whole.period()) <= ticks(max_period) / parts;
  const std::uint64_t count = can_stretch ? whole.count() : part_of(whole.count(), parts);
  const auto period = whole.period() * static_cast<std::int64_t>(can_stretch ? parts : 1);
  const wide most_burst = times(ticks(max_refill), count) / ticks(period);
  return {count, period, low_half(std::min<wide>(part_of(whole.burst(), parts), most_burst))};
}

std::chrono::nanoseconds as_period(wide nanoseconds) {
  return std::chrono::nanoseconds{low_half(std::min<wide>(nanoseconds, ticks(max_period)))};
}

/// The count is rounded up, so the period grows to match: a third of 1 a second is 1 in 3 s.
sliding_log typed_share(const sliding_log& whole, std::uint64_t parts) {
  const std::uint64_t count = part_of(whole.count(), parts);
  return {count, as_period(divide_up(times(ticks(whole.period()), count * parts), whole.count()))};
}

in_flight typed_share(const in_flight& whole, std::uint64_t parts) {
  return in_flight{part_of(whole.count(), parts)};
}

calendar_quota typed_share(const calendar_quota& whole, std::uint64_t parts) {
  return {std::max<std::uint64_t>(whole.count() / parts, 1), whole.unit()};
}

/// Its edges must be edges of the whole's windows, or a spent key would start afresh within one.
/// So the count is rounded down, and the period grows only by whole periods.
template <pure_policy Window>
Window typed_share(const Window& whole, std::uint64_t parts) {
  return {std::max<std::uint64_t>(whole.count() / parts, 1),
          as_period(times(ticks(whole.period()), part_of(parts, whole.count())))};
}

decision ask(claim wanted, intent purpose, std::uint64_t cost) {
  wanted.cost = cost;
  decision answer;
  wanted.limit->ask_now(wanted, purpose, std::nullopt, answer);
  return answer;
}

}  // namespace

any_policy share_of(const any_policy& whole, std::uint64_t parts) {
  if (whole.count() == 0) return whole;
  return whole.visit([&](const auto& typed) { return any_policy{typed_share(typed, parts)}; });
}

share::share(const any_policy& whole, std::size_t max_keys, clock_ref clock)
    : whole_{whole},
      left_{whole, {.max_keys = max_keys}, clock},
      spent_{whole, {.max_keys = max_keys}, clock} {}

gate::policy_change share::prepare_policy(const any_policy& whole) {
  const std::lock_guard hold{mutex_};
  const any_policy part = share_of(whole, processes_);
  return [this, whole, processes = processes_, change_left = left_.prepare_policy(part),
          change_spent = spent_.prepare_policy(part)] {
    const std::lock_guard hold_again{mutex_};
    whole_ = whole;
    processes_ = processes;
    change_left();
    change_spent();
  };
}

void share::reset(key_digest key) {
  left_.reset(key.low);
  spent_.reset(key.low);
}

/// Only the difference is written, so each unit keeps the time at which it was first seen, and in
/// an outage comes back about when it would have.
void share::saw(const claim& wanted, const decision& answer, std::uint64_t processes) {
  if (answer.held()) {
    return note_hold(wanted.key,
                     dripgate::detail::later_by(left_.clock().now(), answer.retry_after()));
  }
  if (has_holds_) note_hold(wanted.key, {});
  if (answer.count() == 0 || answer.counts_places()) return;
  const std::lock_guard hold{mutex_};
  divide_among(processes);
  std::uint64_t room = part_of(answer.remaining(), processes);
  if (has_spent_) room = std::min(room, ask(claim_on(spent_, wanted), intent::peek, 0).remaining());
  std::ignore = ask(claim_on(left_, wanted), intent::set_remaining, room);
}

void share::note_hold(key_digest key, instant until) {
  claim held = left_.claim(key.low);
  held.charged_at = until;
  const bool lifts = until <= left_.clock().now();
  if (!lifts) has_holds_ = true;
  std::ignore = ask(held, lifts ? intent::lift_hold : intent::hold, 0);
}

claim share::claim_like(const claim& wanted, std::uint64_t processes) {
  const std::lock_guard hold{mutex_};
  divide_among(processes);
  has_holds_ = true;  // it may be banned
  return claim_on(left_, wanted);
}

claim share::claim_on(keyed_limiter<>& table, const claim& wanted) const {
  claim local = table.claim(wanted.key.low, wanted.cost);
  if (wanted.brought) {
    local = bringing(local, share_of(wanted.brought.unpack(), processes_));
  }
  local.charged_at = wanted.charged_at;
  return local;
}

void share::note_admitted(const claim& local, key_digest key) {
  has_spent_ = true;
  claim spent = spent_.claim(key.low);
  spent.brought = local.brought;
  std::ignore = ask(spent, intent::acquire, local.cost);
}

void share::divide_among(std::uint64_t processes) {
  if (processes == processes_) return;
  left_.set_policy(share_of(whole_, processes));
  spent_.set_policy(left_.policy());
  processes_ = processes;
}

}  // namespace dripgate::redis::detail
