// The keys that a throttle has lately asked its own shared limits for, which a pause holds for all
// processes. Not thread-safe.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <dripgate/detail/remote.hpp>

namespace dripgate::detail {

class recent_keys {
 public:
  explicit recent_keys(std::span<gate* const> limits) : limits_{limits} {}

  void note(const claim& wanted) {
    if (!wanted.has_key || wanted.limit->remote() == nullptr ||
        std::ranges::count(limits_, wanted.limit) == 0) {
      return;
    }
    auto known = std::ranges::find_if(newest_first_, [&](const claim& each) {
      return each.key == wanted.key && each.limit == wanted.limit;
    });
    if (known == newest_first_.end()) {
      if (newest_first_.size() == most) newest_first_.pop_back();
      known = newest_first_.insert(newest_first_.end(), wanted);
    }
    std::rotate(newest_first_.begin(), known, known + 1);
  }

  /// If the store fails, only this process pauses.
  void hold_for(time_span span) const {
    std::vector held = newest_first_;
    for (gate* const each : limits_) {
      if (each->remote() != nullptr) held.push_back(each->claim(""));
    }
    for (const claim& each : held) {
      const claim holding = each.limit->holding(each, span);
      std::ignore = each.limit->remote()->send({&holding, 1}, intent::hold,
                                               [](auto... /*answer*/) { return true; });
    }
  }

 private:
  static constexpr std::size_t most = 64;

  std::span<gate* const> limits_;
  std::vector<claim> newest_first_;
};

}  // namespace dripgate::detail
