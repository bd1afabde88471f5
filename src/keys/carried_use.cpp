#include "keys/carried_use.hpp"

#include <algorithm>
#include <cmath>

namespace dripgate::detail {
namespace {

using std::chrono::nanoseconds;

/// Of parts that were merged for lack of room. To no reader do they come back early.
constexpr shape any_shape{kind_count, {}};

double length_of(nanoseconds span) { return static_cast<double>(std::max(span, {}).count()); }

/// A sum that should be whole may come out a hair above.
double rounded_up(double number) { return std::ceil((number * (1 - 1e-15)) - 1e-9); }

nanoseconds time_for(double units, double rate) {
  return nanoseconds{static_cast<std::int64_t>(std::min(rounded_up(units / rate), 9e18))};
}

}  // namespace

/// A window's use comes back early only to a bucket or a shorter window. Were it so both ways, two
/// windows in turns could pass more than the faster alone.
double carried_use::part::speed_for(const reader& seer) const {
  const bool is_early = form != any_shape && (rate > 0 || seer.form.period < form.period);
  return is_early ? std::max(rate, seer.rate) : rate;
}

std::uint64_t carried_use::part::units_for(const reader& seer, instant now) const {
  if (now >= until) return 0;
  const double left = units - (speed_for(seer) * length_of(now - written));
  return static_cast<std::uint64_t>(std::clamp(rounded_up(left - (units * 1e-15)), 0.0, 1e18));
}

instant carried_use::part::falls_to(std::uint64_t level, const reader& seer) const {
  if (speed_for(seer) == 0) return until;
  const double lost = std::max(units - static_cast<double>(level), 0.0);
  return std::min(until, later_by(written, time_for(lost, speed_for(seer))));
}

void carried_use::add(const part& more, instant now) {
  const auto has_ended = [now](const part& each) { return each.until <= now; };
  auto* place = std::ranges::find(parts_, more.form, &part::form);
  if (place == parts_.end()) place = std::ranges::find_if(parts_, has_ended);
  if (place == parts_.end()) place = std::ranges::min_element(parts_, {}, &part::until);
  part sum = more;
  if (!has_ended(*place)) {
    sum.units +=
        std::max(place->units - (place->rate * length_of(more.written - place->written)), 0.0);
    sum.rate = std::min(more.rate, place->rate);
    if (place->form != more.form) sum.form = any_shape;
    sum.until = sum.rate > 0 ? later_by(sum.written, time_for(sum.units, sum.rate))
                             : std::max(more.until, place->until);
  }
  *place = sum;
  until = std::max(until, sum.until);
}

std::uint64_t carried_use::units_for(const reader& seer, instant now) const {
  std::uint64_t sum = 0;
  for (const part& each : parts_) sum += each.units_for(seer, now);
  return sum;
}

nanoseconds carried_use::time_to_lose(std::uint64_t units, const reader& seer, instant now) const {
  instant all_gone = now;
  instant by_one_part = instant::max();
  for (const part& each : parts_) {
    const std::uint64_t seen = each.units_for(seer, now);
    if (seen == 0) continue;
    all_gone = std::max(all_gone, each.falls_to(0, seer));
    if (seen >= units) by_one_part = std::min(by_one_part, each.falls_to(seen - units, seer));
  }
  return std::max(std::min(all_gone, by_one_part) - now, nanoseconds{1});
}

}  // namespace dripgate::detail
