// Facts that few keys have, each until some instant. Not thread-safe.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include <dripgate/clock.hpp>

namespace dripgate::detail {

/// A `Fact` has a member `until`. Keys must be hashes already.
template <class Fact>
class side_table {
 public:
  explicit side_table(std::size_t most) : most_{most} {}

  bool empty() const { return facts_.empty(); }

  const Fact* find(std::uint64_t key, instant now) {
    if (facts_.empty()) return nullptr;
    drop_ended(now);
    const auto found = facts_.find(key);
    return found != facts_.end() && found->second.until > now ? &found->second : nullptr;
  }

  /// False if there is no room for another key.
  bool put(std::uint64_t key, const Fact& fact, instant now) {
    drop_ended(now);
    if (facts_.size() >= most_ && !facts_.contains(key)) return false;
    facts_.insert_or_assign(key, fact);
    first_end_ = std::min(first_end_, fact.until);
    last_end_ = std::max(last_end_, fact.until);
    return true;
  }

  void erase(std::uint64_t key) { facts_.erase(key); }
  void clear() { facts_.clear(); }

 private:
  /// Seldom enough that each call pays for looking at eight.
  void drop_ended(instant now) {
    ++calls_;
    if (now < first_end_ || (calls_ < facts_.size() / 8 && now < last_end_)) return;
    calls_ = 0;
    first_end_ = instant::max();
    std::erase_if(facts_, [now](const auto& each) { return each.second.until <= now; });
    for (const auto& [key, each] : facts_) first_end_ = std::min(first_end_, each.until);
  }

  std::size_t most_;
  std::unordered_map<std::uint64_t, Fact> facts_;
  instant first_end_ = instant::max();
  instant last_end_;
  std::size_t calls_ = 0;
};

}  // namespace dripgate::detail
