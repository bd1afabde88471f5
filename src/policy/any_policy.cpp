#include <dripgate/policy/any_policy.hpp>

#include <algorithm>
#include <array>
#include <ostream>
#include <span>
#include <stdexcept>

#include "time_words.hpp"

namespace dripgate {
namespace {

using detail::named_unit;
using detail::ticks;
using detail::time_in_words;
using detail::time_units;

// The largest first.
constexpr std::array<named_unit, 7> byte_units{{{1U << 30, "GiB"},
                                                {1'000'000'000, "GB"},
                                                {1U << 20, "MiB"},
                                                {1'000'000, "MB"},
                                                {1U << 10, "KiB"},
                                                {1'000, "kB"},
                                                {1, "B"}}};

named_unit exact_unit(std::uint64_t value, std::span<const named_unit> choices) {
  if (value == 0) return choices.back();
  return *std::ranges::find_if(choices,
                               [&](const named_unit& each) { return value % each.size == 0; });
}

std::string amount_text(std::uint64_t amount, bool in_bytes) {
  if (!in_bytes) return std::to_string(amount);
  const auto [size, name] = exact_unit(amount, byte_units);
  return std::to_string(amount / size).append(name);
}

std::string period_text(std::chrono::nanoseconds period) {
  const auto [size, name] = exact_unit(ticks(period), time_units);
  return (ticks(period) == size ? "" : std::to_string(ticks(period) / size)).append(name);
}

std::string in_words(const token_bucket& bucket, bool in_bytes) {
  const double gap =
      static_cast<double>(bucket.period().count()) / static_cast<double>(bucket.count());
  const std::string pace = (in_bytes ? "one byte every " : "one every ") + time_in_words(gap);
  if (bucket.burst() == 1) return pace + "; add `burst 20` to allow several at once";
  return "up to " + amount_text(bucket.burst(), in_bytes) + " at once, then " + pace;
}

std::string quota_in_words(const detail::window_quota& quota, bool in_bytes,
                           std::string_view window) {
  return amount_text(quota.count(), in_bytes).append(window) +
         time_in_words(static_cast<double>(quota.period().count()));
}

std::string in_words(const sliding_log& log, bool in_bytes) {
  return "at most " + quota_in_words(log, in_bytes, " in any ");
}

std::string in_words(const fixed_window& window, bool in_bytes) {
  return "at most " + quota_in_words(window, in_bytes, " in each fixed window of ");
}

std::string in_words(const sliding_window& window, bool in_bytes) {
  return "about " + quota_in_words(window, in_bytes, " in any ");
}

std::string unit_of(const calendar_quota& quota) {
  if (quota.unit() == calendar_unit::day) return "day";
  return quota.unit() == calendar_unit::week ? "week" : "month";
}

std::string in_words(const calendar_quota& quota, bool in_bytes) {
  return "at most " + amount_text(quota.count(), in_bytes) + " in each calendar " + unit_of(quota) +
         (quota.unit() == calendar_unit::week ? " from Monday" : "") + ", in UTC";
}

std::string in_words(const in_flight& places, bool in_bytes) {
  return "at most " + amount_text(places.count(), in_bytes) + " in flight at once";
}

}  // namespace

std::string_view any_policy::name() const {
  return visit([]<class Policy>(const Policy&) { return Policy::name; });
}

std::uint64_t any_policy::count() const {
  return visit([](const auto& policy) { return policy.count(); });
}

std::chrono::nanoseconds any_policy::period() const {
  return visit([](const auto& policy) { return policy.period(); });
}

std::uint64_t any_policy::largest_cost() const {
  return visit([](const auto& policy) { return policy.largest_cost(); });
}

std::string to_string(const any_policy& policy) {
  if (policy.is_unlimited()) return "unlimited";
  std::string text = amount_text(policy.count(), policy.counts_bytes());
  if (policy.counts_places()) return text.append(" ").append(policy.name());
  const auto* const calendar = policy.get_if<calendar_quota>();
  text += '/' + (calendar != nullptr ? unit_of(*calendar) : period_text(policy.period()));
  const auto* const bucket = policy.get_if<token_bucket>();
  if (bucket == nullptr) return text.append(" ").append(policy.name());
  if (bucket->burst() > (policy.burst_typed() ? 0 : 1)) {
    text += " burst " + amount_text(bucket->burst(), policy.counts_bytes());
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const any_policy& policy) {
  return out << to_string(policy);
}

std::string describe(const any_policy& policy) {
  if (policy.is_unlimited()) return "admits everything";
  if (policy.count() == 0) return "refuses everything";
  return policy.visit([&](const auto& typed) { return in_words(typed, policy.counts_bytes()); });
}

any_policy with_burst_for_bytes(const any_policy& policy, time_span span) {
  const bool needs_burst = policy.counts_bytes() && !policy.burst_typed() && policy.count() > 0 &&
                           policy.get_if<token_bucket>() != nullptr;
  if (!needs_burst) return policy;
  const auto length = std::clamp(span.get(), std::chrono::nanoseconds{0}, max_period);
  const detail::wide bytes = detail::times(policy.count(), ticks(length)) / ticks(policy.period());
  const std::uint64_t burst = detail::low_half(std::clamp<detail::wide>(bytes, 1, max_count));
  return {token_bucket{policy.count(), policy.period(), burst}, {.counts_bytes = true}};
}

void detail::throw_wrong_kind(std::string_view expected, const any_policy& given) {
  throw std::invalid_argument{"this limiter holds only a " + std::string{expected} + ", not " +
                              to_string(given) + "; make it from an any_policy to change its kind"};
}

}  // namespace dripgate
