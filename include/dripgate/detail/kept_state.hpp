// A state as a key's slot keeps it: with the policy that wrote it, and when. Only a log's slot
// grows by that. Each `open` and `stamp` must be given that policy.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <dripgate/policy/any_policy.hpp>

namespace dripgate::detail {

/// A policy that a call brought, or zero for the limiter's own.
using policy_id = std::uint32_t;

inline constexpr policy_id own_policy = 0;
inline constexpr int policy_id_bits = 17;

/// An id in the top bits of a word, and a number below it.
class tagged_word {
 public:
  static constexpr int number_bits = 64 - policy_id_bits;
  static constexpr std::uint64_t largest = (std::uint64_t{1} << number_bits) - 1;

  tagged_word() = default;
  tagged_word(policy_id id, std::uint64_t number)
      : word_{(std::uint64_t{id} << number_bits) | number} {}

  policy_id id() const { return static_cast<policy_id>(word_ >> number_bits); }
  std::uint64_t number() const { return word_ & largest; }

 private:
  std::uint64_t word_ = 0;
};

/// The fixed window and the calendar. A debt stops at 2^47.
template <pure_policy Kind>
class kept_state {
 public:
  policy_id writer() const { return used_.id(); }
  instant written(const Kind& /*policy*/) const { return written_; }
  window_count open(const Kind& policy) const {
    return {policy.window_of(written_), used_.number()};
  }

  /// The policy's `rested`, for many slots in a row.
  static auto rest_test(const Kind& policy, instant now) {
    return [start = policy.window_of(now)](const kept_state& kept) {
      return kept.written_ < start || kept.used_.number() == 0;
    };
  }

  void stamp(const Kind& /*policy*/, policy_id id, const window_count& window, instant now) {
    written_ = std::max(now, window.start);
    used_ = {id, std::min(window.used, tagged_word::largest)};
  }

 private:
  instant written_;
  tagged_word used_;
};

/// The time takes 64 bits and those of the count. What is left beside the id holds the backlog at
/// the last write. That is rounded down, which dates the write late by at most 2^-46 of a whole
/// refill, times the count.
template <>
class kept_state<token_bucket> {
 public:
  policy_id writer() const { return high_.id(); }

  instant written(const token_bucket& policy) const {
    const wide backlog = wide{high_.number() >> time_bits(policy)} << rounding(policy);
    const wide time = divide_up(open(policy).full_at.get() - backlog, policy.count());
    return instant{std::chrono::nanoseconds{low_half(time)}};
  }

  [[gnu::always_inline]] token_bucket::state open(const token_bucket& policy) const {
    return {join_halves(high_.number() & ((std::uint64_t{1} << time_bits(policy)) - 1), low_)};
  }

  static auto rest_test(const token_bucket& policy, instant now) {
    const std::uint64_t mask = (std::uint64_t{1} << time_bits(policy)) - 1;
    return [mask, time = policy.in_ticks(now)](const kept_state& kept) {
      return join_halves(kept.high_.number() & mask, kept.low_) <= time;
    };
  }

  [[gnu::always_inline]] void stamp(const token_bucket& policy, policy_id id,
                                    const token_bucket::state& bucket, instant now) {
    const wide full_at = bucket.full_at.get();
    const wide backlog = excess(full_at, policy.in_ticks(now)) >> rounding(policy);
    const wide rough = std::min<wide>(backlog, tagged_word::largest >> time_bits(policy));
    low_ = low_half(full_at);
    high_ = {id, (low_half(rough) << time_bits(policy)) | high_half(full_at)};
  }

 private:
  static int bits_of(std::uint64_t value) { return 64 - std::countl_zero(value | 1); }
  static int time_bits(const token_bucket& policy) { return bits_of(policy.count()); }

  static int rounding(const token_bucket& policy) {
    const int whole_refill = bits_of(policy.burst()) + bits_of(ticks(policy.period()));
    return std::max(whole_refill - (tagged_word::number_bits - time_bits(policy)), 0);
  }

  std::uint64_t low_ = 0;
  tagged_word high_;
};

template <>
class kept_state<sliding_window> {
 public:
  policy_id writer() const { return current_.id(); }
  instant written(const sliding_window& /*policy*/) const { return written_; }
  sliding_window::state open(const sliding_window& policy) const {
    return {policy.window_of(written_), current_.number(), previous_};
  }

  static auto rest_test(const sliding_window& policy, instant now) {
    return [start = policy.window_of(now), period = policy.period()](const kept_state& kept) {
      if (kept.current_.number() > 0) return kept.written_ < start - period;
      return kept.previous_ == 0 || kept.written_ < start;
    };
  }

  void stamp(const sliding_window& /*policy*/, policy_id id, const sliding_window::state& windows,
             instant now) {
    written_ = std::max(now, windows.start);
    current_ = {id, std::min(windows.current, tagged_word::largest)};
    previous_ = windows.previous;
  }

 private:
  instant written_;
  tagged_word current_;
  std::uint64_t previous_ = 0;
};

/// It is changed in place, so what was opened must be stamped.
template <>
class kept_state<sliding_log> {
 public:
  policy_id writer() const { return writer_; }
  instant written(const sliding_log& /*policy*/) const { return log_.newest(); }
  call_log& open(const sliding_log& /*policy*/) { return log_; }
  const call_log& open(const sliding_log& /*policy*/) const { return log_; }

  static auto rest_test(const sliding_log& policy, instant now) {
    return [policy, now](const kept_state& kept) { return policy.rested(kept.log_, now); };
  }

  void stamp(const sliding_log& /*policy*/, policy_id id, call_log& log, instant /*now*/) {
    if (&log != &log_) log_ = std::move(log);
    writer_ = id;
  }

 private:
  call_log log_;
  policy_id writer_ = own_policy;
};

template <>
class kept_state<in_flight> {
 public:
  policy_id writer() const { return taken_.id(); }
  in_flight::state open(const in_flight& /*policy*/) const { return {taken_.number()}; }

  static auto rest_test(const in_flight& /*policy*/, instant /*now*/) {
    return [](const kept_state& kept) { return kept.taken_.number() == 0; };
  }

  void stamp(const in_flight& /*policy*/, policy_id id, in_flight::state places, instant /*now*/) {
    taken_ = {id, places.taken};
  }

 private:
  tagged_word taken_;
};

}  // namespace dripgate::detail
