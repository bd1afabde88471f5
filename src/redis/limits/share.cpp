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

/// Its edges must be edges of the whole's windows, or a spent key would start afresh within one.
/// So the count is rounded down, and the period grows only by whole periods.
template <pure_policy Window>
Window typed_share(const Window& whole, std::uint64_t parts) {
  return {std::max<std::uint64_t>(whole.count() / parts, 1),
          as_period(times(ticks(whole.period()), part_of(parts, whole.count())))};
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

void share::saw(key_digest key, const decision& answer, std::uint64_t processes) {
  const std::lock_guard hold{mutex_};
  divide_among(processes);
  const std::uint64_t room =
      std::min(part_of(answer.remaining(), processes), spent_.peek(key.low, 0).remaining());
  left_.reset(key.low);
  const std::uint64_t size = left_.peek(key.low, 0).remaining();
  std::ignore = left_.try_acquire(key.low, dripgate::detail::excess(size, room));
}

claim share::claim_like(const claim& wanted, std::uint64_t processes) {
  const std::lock_guard hold{mutex_};
  divide_among(processes);
  return left_.claim(wanted.key.low, wanted.cost);
}

void share::note_admitted(const claim& wanted) {
  std::ignore = spent_.try_acquire(wanted.key.low, wanted.cost);
}

void share::divide_among(std::uint64_t processes) {
  if (processes == processes_) return;
  left_.set_policy(share_of(whole_, processes));
  spent_.set_policy(left_.policy());
  processes_ = processes;
}

}  // namespace dripgate::redis::detail
