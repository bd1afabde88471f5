#include <dripgate/receipt.hpp>

#include <algorithm>
#include <stdexcept>
#include <string>

#include <dripgate/detail/scratch.hpp>

namespace dripgate {

void receipt::assign(std::span<const claim> claims, std::span<const decision> answers) {
  free_places();
  while_open_.reset();
  if (claims.size() == 1) {
    only_ = claims[0];
    joint_decision::operator=({answers[0], 0});
  } else {
    only_.limit = nullptr;
    if (!several_) several_ = std::make_unique<several>();
    several_->claims.assign(claims.begin(), claims.end());
    several_->decisions.assign(answers.begin(), answers.end());
    joint_decision::operator=(joint_decision{answers});
  }
  is_open_ = *this && !claims.empty();
  holds_places_ = is_open_ && std::ranges::any_of(claims, takes_places);
}

void receipt::take_from(receipt& other) {
  free_places();
  joint_decision::operator=(other);
  only_ = std::exchange(other.only_, {});
  is_open_ = std::exchange(other.is_open_, false);
  holds_places_ = std::exchange(other.holds_places_, false);
  several_ = std::move(other.several_);
  while_open_ = std::move(other.while_open_);
}

/// All before any wakes, since a waiter may need several.
void receipt::free_several_places() const {
  for (const claim& each : claims()) {
    if (takes_places(each)) each.limit->settle(each, 0);
  }
  for (const claim& each : claims()) {
    if (takes_places(each)) each.limit->watchers().wake(each.key);
  }
}

void receipt::settle(std::span<const std::uint64_t> actual) {
  if (!can_settle()) {
    throw std::logic_error{
        "nothing to settle: this receipt was refused, settled or moved from; check can_settle()"};
  }
  const std::span charged = claims();
  if (actual.size() != charged.size()) {
    throw std::invalid_argument{"settle needs one cost for each of this receipt's " +
                                std::to_string(charged.size()) + " limits, in braces, and got " +
                                std::to_string(actual.size())};
  }
  if (std::ranges::max(actual) > max_count) {
    throw std::invalid_argument{"a cost must be from 0 to 10^12"};
  }
  is_open_ = false;
  const auto changes = [&](std::size_t i) {
    return actual[i] != charged[i].cost && !charged[i].limit->counts_places();
  };
  for (std::size_t i = 0; i < charged.size(); ++i) {
    if (changes(i)) charged[i].limit->settle(charged[i], actual[i]);
  }
  for (std::size_t i = 0; i < charged.size(); ++i) {
    if (changes(i) && actual[i] < charged[i].cost)
      charged[i].limit->watchers().wake(charged[i].key);
  }
  if (!holds_places_) while_open_.reset();
}

void receipt::settle(std::initializer_list<units> actual) {
  detail::scratch<std::uint64_t> costs{actual.size()};
  std::ranges::copy(actual, costs.get().begin());
  settle(costs.get());
}

receipt try_reserve_all(std::span<claim> claims) {
  check_claims(claims);
  detail::scratch<decision> answers{claims.size()};
  if (const auto error = ask_checked(claims, answers.get(), intent::acquire)) {
    throw std::system_error{error};
  }
  return {claims, answers.get()};
}

}  // namespace dripgate
