#include <dripgate/clock.hpp>

#include <algorithm>
#include <stdexcept>

#include <dripgate/detail/alarm_list.hpp>

namespace dripgate {

std::optional<detail::alarm_list::alarm> detail::alarm_list::take_earliest(instant due_by) {
  const std::lock_guard hold{mutex_};
  const auto earliest =
      std::ranges::min_element(alarms_, {}, [](const auto& entry) { return entry.second.due; });
  if (earliest == alarms_.end() || earliest->second.due > due_by) return std::nullopt;
  return std::move(alarms_.extract(earliest).mapped());
}

manual_clock::manual_clock() : alarms_{std::make_unique<detail::alarm_list>()} {}
manual_clock::~manual_clock() = default;

void manual_clock::advance(time_span span) {
  if (span.get().count() < 0) {
    throw std::invalid_argument{"a manual clock advances only forward; to go back, use set"};
  }
  if (span.get() >= instant::max() - now()) {
    throw std::invalid_argument{"a manual clock cannot go past the year 2262"};
  }
  const instant end = now() + span.get();
  while (const auto alarm = alarms_->take_earliest(end)) {
    now_ = std::max(now(), alarm->due);
    alarm->ring();
  }
  set(end);
}

void manual_clock::set(instant time) {
  if (time < instant{}) throw std::invalid_argument{"a manual clock cannot go before 1970"};
  now_ = time;
  while (const auto alarm = alarms_->take_earliest(time)) alarm->ring();
}

}  // namespace dripgate
