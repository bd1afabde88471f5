#include "store_view.hpp"

#include <algorithm>

#include "resource.hpp"

namespace dripgate::detail {

std::optional<instant> store_view::time_to_ask(std::uint64_t cost, bool is_hurried,
                                               instant deadline, instant now) const {
  const std::uint64_t size = policy_.largest_cost();
  if (not_before_ > now) return not_before_;
  if (cost == 0 || cost > size || policy_.is_unlimited()) return now;
  if (policy_.counts_places()) return places_.time_to_ask(cost, cost_on_its_way_, now);
  const std::uint64_t total = cost_on_its_way_ + cost;
  if (cost_on_its_way_ == 0 || (seen_ && total <= seen_->room)) {
    return seen_ ? earliest_turn(policy_, *seen_, {total}, now) : now;
  }
  if (seen_ && policy_.get_if<token_bucket>() != nullptr) {
    const wide refilled_on_the_way =
        times(ticks(lead()), policy_.count()) / ticks(policy_.period());
    if (total > size + refilled_on_the_way) return std::nullopt;
    return earliest_turn(policy_, *seen_, {total}, now);
  }
  // The rest are guesses. If one is wrong, a cheaper waiter could pass one that is refused.
  if (total > size || (!is_hurried && (cost < dearest_on_its_way_ || is_outdated_))) {
    return std::nullopt;
  }
  if (!seen_) return now;
  if (policy_.get_if<sliding_log>() != nullptr) {
    return std::max({now, seen_->fits_at, std::min(likely_turn_in_log(total), deadline)});
  }
  return earliest_turn(policy_, *seen_, {total}, now);
}

/// An answer tells when the first and the last call leave. This takes the rest to lie evenly
/// between, unless they have lately been leaving faster.
instant store_view::likely_turn_in_log(std::uint64_t total) const {
  if (total <= seen_->needed || seen_->rests_at <= seen_->fits_at) return seen_->fits_at;
  const std::uint64_t more = total - seen_->needed;
  const auto evenly =
      time_for(more, policy_.count() - seen_->needed, seen_->rests_at - seen_->fits_at);
  return seen_->fits_at +
         (freed_ == 0 ? evenly : std::min(evenly, time_for(more, freed_, freed_within_)));
}

void store_view::measure_pace(const decision& answer, std::uint64_t cost, instant at) {
  const auto room = static_cast<std::int64_t>(answer.remaining());
  taken_less_first_room_ += answer ? static_cast<std::int64_t>(cost) : 0;
  if (at - measure_began_ <= policy_.period() / 50) return;
  freed_ = static_cast<std::uint64_t>(std::max<std::int64_t>(taken_less_first_room_ + room, 0));
  freed_within_ = at - std::exchange(measure_began_, at);
  taken_less_first_room_ = -room;
}

void store_view::note_sent(std::uint64_t cost) {
  places_.note_sent();
  cost_on_its_way_ += cost;
  dearest_on_its_way_ = std::max(dearest_on_its_way_, cost);
}

void store_view::note_returned(std::uint64_t cost, std::chrono::nanoseconds took) {
  round_trip_ = std::min(round_trip_, took);  // as when a share stands in for the store
  cost_on_its_way_ -= cost;
  if (cost_on_its_way_ == 0) dearest_on_its_way_ = 0;
}

void store_view::note_answer(const decision& answer, std::uint64_t cost, instant at) {
  if (!answer && answer.reason() != decision::cause::policy) {
    seen_.reset();
    not_before_ = later_by(at, answer.retry_after());
    is_held_ = answer.held();
    return;
  }
  if (answer.unlimited() || answer.never()) return;  // which tell nothing of a state
  if (answer.counts_places()) return places_.note_answer(answer, at + lead());
  seen_ = sighting::of(answer, cost, policy_, at);
  is_outdated_ = false;
  measure_pace(answer, cost, at);
}

void store_view::note_booking(instant turn, instant at) {
  seen_ = {.at = at, .room = 0, .needed = 1, .fits_at = turn, .rests_at = turn + policy_.period()};
  // A fixed window is booked whole, and its rest is free when it begins.
  if (policy_.get_if<fixed_window>() != nullptr) seen_->rests_at = turn;
}

void store_view::outdate(const any_policy& policy, std::uint64_t next_ask) {
  if (policy != policy_) places_ = place_view{policy.count()};
  places_.note_freed();
  policy_ = policy;
  not_before_ = {};
  seen_.reset();
  is_outdated_ = true;
  first_ask_heeded_ = next_ask;
}

}  // namespace dripgate::detail
