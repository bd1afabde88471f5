// The answer to "may this happen now?".
// Threads: a plain value.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <string>

#include <dripgate/clock.hpp>
#include <dripgate/detail/wide.hpp>

namespace dripgate {

/// A refusal is an ordinary answer, not an error.
class [[nodiscard]] decision {
 public:
  /// A refusal that says nothing more.
  constexpr decision() = default;

  /// Whether the call was admitted and charged or, from `peek`, would be.
  constexpr explicit operator bool() const { return raw_.result == outcome::admitted; }

  /// Whether this cost can never fit, however long the caller waits.
  constexpr bool never() const { return raw_.result == outcome::never; }

  /// Whether it was refused because its key is held, as by a ban.
  constexpr bool held() const { return raw_.reason == cause::hold; }

  /// Whether it was refused only because the limiter's table has no room to count it.
  constexpr bool no_room() const { return raw_.reason == cause::full_table; }

  /// False for a shared limit of a set that was skipped, since another limit had refused at once.
  /// Such a decision reads as unlimited, and tells nothing.
  constexpr bool was_asked() const { return raw_.reason != cause::not_asked; }

  /// Whole units that could be taken right now, after this decision.
  constexpr std::uint64_t remaining() const {
    if (unlimited()) return *this ? detail::max_uint64 : 0;
    return detail::low_half(raw_.room.get() / detail::ticks(raw_.period));
  }

  /// Zero if admitted; else the shortest wait after which the same call succeeds, rounded up.
  /// The largest duration if `never()`. For a place in flight no one can know, and it is a second.
  constexpr std::chrono::nanoseconds retry_after() const {
    if (never()) return std::chrono::nanoseconds::max();
    return *this ? std::chrono::nanoseconds{} : repeat_after();
  }

  /// The time until all use has come back, so that the state is rested. It is rounded up.
  constexpr std::chrono::nanoseconds reset_after() const { return to_duration(raw_.rest.get()); }

  /// The rate of the policy that decided: `count()` units per `period()`, unless `unlimited()`.
  constexpr std::uint64_t count() const { return raw_.count; }
  constexpr std::chrono::nanoseconds period() const { return raw_.period; }
  constexpr bool unlimited() const { return raw_.period.count() == 0; }

  // For the library's own parts:

  enum class outcome : std::uint8_t { refused, admitted, never };

  /// What set the wait of a refusal.
  enum class cause : std::uint8_t { policy, hold, carried_use, lease, full_table, not_asked };

  /// What a policy worked out. Only the accessor that is called divides.
  struct raw {
    outcome result = outcome::refused;
    cause reason = cause::policy;
    bool counts_places = false;
    std::uint64_t count = 0;
    std::chrono::nanoseconds period{};  // zero when unlimited
    std::uint64_t ticks_per_ns = 1;
    detail::packed_wide room{};  // units, times the period in nanoseconds
    detail::packed_wide wait{};  // ticks
    detail::packed_wide rest{};  // ticks
  };

  constexpr decision(const raw& values) : raw_{values} {}

  constexpr cause reason() const { return raw_.reason; }
  constexpr bool counts_places() const { return raw_.counts_places; }

  /// Like `retry_after`. But after an admission from a store, it is the wait for an equal call.
  constexpr std::chrono::nanoseconds repeat_after() const { return to_duration(raw_.wait.get()); }

  /// How many units come back in a period as that wait ends, for a bucket or a sliding window.
  constexpr std::uint64_t refill_count() const { return raw_.ticks_per_ns; }

  /// This admission, with the wait that `repeated`, an equal call right after it, would be told.
  constexpr decision followed_by(const decision& repeated) const {
    raw both = repeated.raw_;
    both.result = raw_.result;
    return both;
  }

  /// A refusal for at least `wait`, for a reason beyond the policy, such as a queue ahead.
  constexpr decision refused_for(std::chrono::nanoseconds wait, cause why = cause::policy) const {
    if (never()) return *this;
    raw later = raw_;
    later.result = outcome::refused;
    later.reason = held() || (why == cause::policy && was_asked()) ? raw_.reason : why;
    later.ticks_per_ns = std::max<std::uint64_t>(raw_.ticks_per_ns, 1);  // a forecast reads it
    later.room = 0;
    later.wait = detail::times(detail::ticks(std::max(wait, retry_after())), later.ticks_per_ns);
    later.rest = detail::times(detail::ticks(std::max(wait, reset_after())), later.ticks_per_ns);
    return later;
  }

  /// This decision, beside further use that leaves only `left` units and is gone after `rest`.
  constexpr decision with_remaining(std::uint64_t left, std::chrono::nanoseconds rest) const {
    raw less = raw_;
    less.room = detail::times(left, detail::ticks(raw_.period));
    less.rest = std::max(raw_.rest.get(), detail::times(detail::ticks(rest), raw_.ticks_per_ns));
    return less;
  }

  /// This refusal, as it stands `elapsed` later.
  constexpr decision aged_by(std::chrono::nanoseconds elapsed) const {
    const detail::wide ticks = detail::times(detail::ticks(elapsed), raw_.ticks_per_ns);
    raw aged = raw_;
    aged.wait = detail::excess(raw_.wait.get(), ticks);
    aged.rest = detail::excess(raw_.rest.get(), ticks);
    return aged;
  }

 private:
  constexpr std::chrono::nanoseconds to_duration(detail::wide ticks) const {
    constexpr detail::wide longest = detail::ticks(std::chrono::nanoseconds::max());
    const detail::wide whole = std::min(detail::divide_up(ticks, raw_.ticks_per_ns), longest);
    return std::chrono::nanoseconds{static_cast<std::int64_t>(whole)};
  }

  raw raw_;
};

/// In words, for a log: "admitted, 9 remaining" or "refused, retry in 100 ms".
std::string to_string(const decision& answer);

/// Prints `to_string(answer)`.
std::ostream& operator<<(std::ostream& out, const decision& answer);

}  // namespace dripgate
