#include <dripgate/gate.hpp>

#include <stdexcept>
#include <system_error>

#include <dripgate/all_or_nothing.hpp>

namespace dripgate {
namespace {

decision ask(claim& wanted, intent purpose) {
  decision answer;
  if (const std::error_code error = ask_all({&wanted, 1}, {&answer, 1}, purpose)) {
    throw std::system_error{error};
  }
  return answer;
}

}  // namespace

claim gate::claim(key_view key, const any_policy& policy, units cost) & {
  if (keys_ == key_use::ignored) {
    throw std::invalid_argument{
        "only a limiter with keys can be brought a policy: use a keyed_limiter, or set_policy"};
  }
  if (policy.count() > 0) check_brought(policy);
  return bringing(claim(key, cost), policy);
}

grant gate::take_up_to(dripgate::claim wanted) {
  const decision answer = ask(wanted, intent::up_to);
  return {answer, answer ? wanted.cost : 0};
}

decision gate::take_or_ban(const dripgate::claim& wanted, time_span ban) const {
  dripgate::claim banning = holding(wanted, ban);
  return ask(banning, intent::acquire_or_ban);
}

void gate::amend(dripgate::claim wanted, intent purpose) {
  if (ask(wanted, purpose).no_room()) {
    throw std::length_error{"this limiter's table has no room for that: raise its max_keys"};
  }
}

void gate::hold_until(key_view key, instant end) {
  dripgate::claim held = claim(key, 0);
  held.charged_at = std::max(end, instant{});
  amend(held, intent::hold);
}

void gate::lift_hold(key_view key) {
  const dripgate::claim held = claim(key, 0);
  amend(held, intent::lift_hold);
  watchers().wake(held.key);
}

instant gate::end_of(time_span span) const {
  return detail::later_by(clock_.now(), std::max(span.get(), std::chrono::nanoseconds{0}));
}

void gate::check_same_measure(const any_policy& other) const {
  if (other.counts_places() == counts_places_) return;
  throw std::invalid_argument{
      (counts_places_ ? "this limiter counts calls in flight, so it cannot take the rate "
                      : "this limiter counts a rate, so it cannot take ") +
      to_string(other) + ": use a limiter for each"};
}

void detail::throw_place_would_leak() {
  throw std::invalid_argument{
      "a place in flight must be given back, so this call cannot take one: use try_reserve or "
      "reserve and keep the receipt, or a throttle's submit or wrap"};
}

}  // namespace dripgate
