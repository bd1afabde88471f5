#include <dripgate/policy/token_bucket.hpp>

#include <cmath>
#include <stdexcept>
#include <utility>

namespace dripgate {

token_bucket::token_bucket(units count, period_span period, units burst)
    : token_bucket{detail::unchecked{}, count, detail::ticks(period.get()),
                   count == 0 ? units{0} : burst} {
  detail::validate_rate(count, period.get());
  if (burst == 0 || burst > max_count) {
    throw std::invalid_argument{"the burst must be from 1 to 10^12; to refuse everything, use 0/s"};
  }
  if (price(burst_) > detail::times(detail::ticks(max_refill), count)) {
    throw std::invalid_argument{
        "refilling this burst would take over 100 years; lower the burst or raise the rate"};
  }
}

token_bucket token_bucket::per_second(double rate, units burst) {
  constexpr auto most_seconds = static_cast<double>(max_period / std::chrono::seconds{1});
  constexpr auto most_units = static_cast<double>(max_count);
  const bool in_range = rate == 0 || (rate >= 1 / most_seconds && rate <= most_units);
  if (!in_range) {
    throw std::invalid_argument{"the rate must be 0, or from one in 366 days to 10^12 a second"};
  }

  // Walks the continued fraction, keeping the closest step that is not above the rate.
  struct fraction {
    double units;
    double seconds;
  };
  fraction before{0, 1};
  fraction step{1, 0};
  fraction best{0, 1};
  for (long double rest = rate; best.units / best.seconds < rate;) {
    const auto whole = static_cast<double>(std::floor(rest));
    before = std::exchange(
        step, {(whole * step.units) + before.units, (whole * step.seconds) + before.seconds});
    if (step.units > most_units || step.seconds > most_seconds) break;
    if (step.units / step.seconds <= rate) best = step;
    rest = 1 / (rest - whole);
  }
  if (best.units == 0 && rate > 0) best = {1, std::ceil(1 / rate)};
  return {static_cast<std::uint64_t>(best.units),
          std::chrono::seconds{static_cast<std::int64_t>(best.seconds)}, burst};
}

}  // namespace dripgate
