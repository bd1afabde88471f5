// What a key has used under policies of another shape than the one that now reads it. The script
// does the same in src/redis/limits/script/notes.lua. Arithmetic only.
#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <dripgate/detail/kept_state.hpp>

namespace dripgate::detail {

/// Policies of one shape can read one another's states: all buckets, or windows of one kind and
/// period.
struct shape {
  template <pure_policy Kind>
  static shape of(const Kind& policy) {
    const bool has_period = !std::same_as<Kind, token_bucket>;
    return {index_of_kind<Kind>, has_period ? policy.period() : std::chrono::nanoseconds{}};
  }

  bool operator==(const shape&) const = default;

  std::size_t kind = 0;
  std::chrono::nanoseconds period{};
};

inline double as_number(const usage& used) {
  const auto amount = high_half(used.amount) == 0 ? static_cast<double>(low_half(used.amount))
                                                  : static_cast<double>(used.amount);
  return amount / static_cast<double>(used.per_unit);
}

/// In units a nanosecond.
template <pure_policy Kind>
double rate_of(const Kind& policy) {
  return static_cast<double>(policy.count()) / static_cast<double>(policy.period().count());
}

/// Say that 1,000 were used under `1000/day fixed-window`. To `100/s` they come back at 100 a
/// second from the last write, and to the day's window only at midnight.
class carried_use {
 public:
  /// What one policy sees of it.
  struct reader {
    template <pure_policy Kind>
    explicit reader(const Kind& policy) : form{shape::of(policy)}, rate{rate_of(policy)} {}

    shape form;
    double rate;
  };

  template <pure_policy Kind>
  void add(const Kind& writer, const kept_state<Kind>& kept, instant now) {
    const auto& state = kept.open(writer);
    if (writer.rested(state, now)) return;
    const instant written = kept.written(writer);
    add({.units = as_number(writer.in_use(state, written)),
         .rate = std::same_as<Kind, token_bucket> ? rate_of(writer) : 0,
         .form = shape::of(writer),
         .written = written,
         .until = later_by(now, writer.check(state, now, 0).reset_after())},
        now);
  }

  /// Rounded up.
  std::uint64_t units_for(const reader& seer, instant now) const;

  /// A wait after which that is less by `units`, or is gone.
  std::chrono::nanoseconds time_to_lose(std::uint64_t units, const reader& seer, instant now) const;

  instant until;

 private:
  struct part {
    double speed_for(const reader& seer) const;
    std::uint64_t units_for(const reader& seer, instant now) const;
    instant falls_to(std::uint64_t level, const reader& seer) const;

    double units = 0;  // at `written`
    double rate = 0;   // at which they come back by themselves; the rest comes back at `until`
    shape form;
    instant written;
    instant until;
  };

  void add(const part& more, instant now);

  std::array<part, 3> parts_{};  // those that have ended are free
};

}  // namespace dripgate::detail
