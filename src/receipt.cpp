#include <dripgate/receipt.hpp>

#include <algorithm>
#include <stdexcept>
#include <string>

#include <dripgate/detail/scratch.hpp>

namespace dripgate {

receipt::receipt(std::vector<claim> claims, std::span<const decision> answers,
                 std::shared_ptr<void> while_open)
    : claims_{std::move(claims)}, while_open_{std::move(while_open)} {
  keep(answers);
}

void receipt::assign(std::span<const claim> claims, std::span<const decision> answers) {
  while_open_.reset();
  claims_.assign(claims.begin(), claims.end());
  keep(answers);
}

void receipt::keep(std::span<const decision> answers) {
  if (answers.size() == 1) {
    joint_decision::operator=({answers[0], 0});
  } else {
    joint_decision::operator=(joint_decision{answers});
    decisions_.assign(answers.begin(), answers.end());
  }
  is_open_ = static_cast<bool>(*this);
}

void receipt::settle(std::span<const std::uint64_t> actual) {
  if (!can_settle()) {
    throw std::logic_error{
        "nothing to settle: this receipt was refused, settled or moved from; check can_settle()"};
  }
  if (actual.size() != claims_.size()) {
    throw std::invalid_argument{"settle needs one cost for each of this receipt's " +
                                std::to_string(claims_.size()) + " limits, in braces, and got " +
                                std::to_string(actual.size())};
  }
  if (std::ranges::max(actual) > max_count) {
    throw std::invalid_argument{"a cost must be from 0 to 10^12"};
  }
  is_open_ = false;
  for (std::size_t i = 0; i < claims_.size(); ++i) {
    if (actual[i] != claims_[i].cost) claims_[i].limit->settle(claims_[i], actual[i]);
  }
  for (std::size_t i = 0; i < claims_.size(); ++i) {
    if (actual[i] < claims_[i].cost) claims_[i].limit->watchers().wake(claims_[i].key);
  }
  while_open_.reset();
}

void receipt::settle(std::initializer_list<units> actual) {
  detail::scratch<std::uint64_t> costs{actual.size()};
  std::ranges::copy(actual, costs.get().begin());
  settle(costs.get());
}

receipt try_reserve_all(std::vector<claim> claims) {
  detail::scratch<decision> answers{claims.size()};
  if (const auto error = ask_all(claims, answers.get(), intent::acquire)) {
    throw std::system_error{error};
  }
  return {std::move(claims), answers.get()};
}

}  // namespace dripgate
