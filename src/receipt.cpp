#include <dripgate/receipt.hpp>

#include <algorithm>
#include <stdexcept>
#include <string>

#include <dripgate/detail/scratch.hpp>

namespace dripgate {

void receipt::settle(std::span<const std::uint64_t> actual) {
  if (!can_settle()) {
    throw std::logic_error{
        "nothing to settle: this receipt was refused, settled or moved from; check can_settle()"};
  }
  if (actual.size() != charged_.size()) {
    throw std::invalid_argument{"settle needs one cost for each of this receipt's " +
                                std::to_string(charged_.size()) + " limits, in braces, and got " +
                                std::to_string(actual.size())};
  }
  if (std::ranges::max(actual) > max_count) {
    throw std::invalid_argument{"a cost must be from 0 to 10^12"};
  }
  const std::vector<claim> charged = std::exchange(charged_, {});
  for (std::size_t i = 0; i < charged.size(); ++i) {
    if (actual[i] != charged[i].cost) charged[i].limit->settle(charged[i], actual[i]);
  }
  if (const listener notify = std::exchange(on_settled_, {})) notify(charged);
}

void receipt::settle(std::initializer_list<units> actual) {
  detail::scratch<std::uint64_t> costs{actual.size()};
  std::ranges::copy(actual, costs.get().begin());
  settle(costs.get());
}

receipt try_reserve_all(std::vector<claim> claims) {
  const joint_decision answer = try_acquire_all(std::span{claims});
  return {answer, std::move(claims)};
}

}  // namespace dripgate
