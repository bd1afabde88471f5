// What a full table keeps of the keys that it had to drop. For each shape of policy, a *floor* is a
// state at least as strict as any of theirs. A key without a slot starts from it. Not thread-safe.
#pragma once

#include <algorithm>
#include <cstddef>
#include <variant>
#include <vector>

#include "keys/carried_use.hpp"
#include "keys/read_state.hpp"

namespace dripgate::detail {

/// A floor is a maximum and not a sum, so it rises by about one call for each tableful of keys.
class floors {
 public:
  bool empty() const { return all_.empty(); }

  /// After this, folding does not throw.
  void reserve() { all_.reserve(most); }

  /// False if its shape has no floor, and there is no room for another.
  template <pure_policy Kind>
  bool fold(const Kind& writer, const typename Kind::state& state, instant now) {
    floor<Kind>* own = floor_for(writer);
    if (own == nullptr) {
      if (all_.size() == most) return false;
      own = &std::get<floor<Kind>>(all_.emplace_back(floor<Kind>{writer, {}}));
    }
    own->raise(writer, state, now);
    return true;
  }

  /// Makes a rested `state` the one that a key starts from. With `is_unknown`, the key may have
  /// been folded under any policy.
  template <pure_policy Kind>
  [[gnu::always_inline]] void start(const Kind& reader, typename Kind::state& state,
                                    bool is_unknown, instant now) const {
    for (const any_floor& each : all_) {
      const auto* const own = std::get_if<floor<Kind>>(&each);
      if (own != nullptr && shape::of(own->policy) == shape::of(reader)) {
        state =
            reader.stricter(std::move(state), read_state(reader, own->policy, own->kept, now), now);
      } else if (is_unknown) {
        const usage used{units_of(each, carried_use::reader{reader}, now)};
        state = reader.stricter(std::move(state), reader.holding(used, now), now);
      }
    }
  }

  /// Says whether there were any.
  [[gnu::noinline]] bool drop_rested(instant now) {
    const auto is_rested = [now](const auto& each) {
      return each.policy.rested(each.kept.open(each.policy), now);
    };
    return std::erase_if(all_, [&](const any_floor& each) { return std::visit(is_rested, each); }) >
           0;
  }

  /// As `set_policy` does to a key. It allocates nothing.
  template <pure_policy Old, pure_policy Next>
  void change_policy(const Old& old, const Next& next, instant now) {
    floor<Old>* const changed = floor_for(old);
    if (changed == nullptr) return;
    auto copy = changed->kept.open(changed->policy);
    const auto state = carry_over(changed->policy, std::move(copy), next, now);
    if (next.rested(state, now) || fold(next, state, now)) return;
    std::erase_if(all_,
                  [&](const any_floor& each) { return std::get_if<floor<Old>>(&each) == changed; });
    fold(next, state, now);
  }

 private:
  static constexpr std::size_t most = 16;

  template <pure_policy Kind>
  struct floor {
    void raise(const Kind& writer, const typename Kind::state& state, instant now) {
      auto&& own = kept.open(policy);
      if constexpr (std::same_as<Kind, token_bucket>) {
        // Buckets share one floor, which comes back at the slowest of their rates.
        if (writer != policy) {
          const Kind slower = policy.is_faster_than(writer) ? writer : policy;
          const auto both = Kind::stricter(slower.owing(policy.in_use(own, now), now),
                                           slower.owing(writer.in_use(state, now), now), now);
          policy = slower;
          return kept.stamp(policy, own_policy, both, now);
        }
      }
      auto both = policy.stricter(std::move(own), state, now);
      kept.stamp(policy, own_policy, both, now);
    }

    Kind policy;
    kept_state<Kind> kept;
  };
  using any_floor = std::variant<floor<token_bucket>, floor<sliding_log>, floor<fixed_window>,
                                 floor<sliding_window>, floor<calendar_quota>>;

  [[gnu::noinline]] static std::uint64_t units_of(const any_floor& other,
                                                  const carried_use::reader& seer, instant now) {
    carried_use use;
    std::visit([&](const auto& each) { use.add(each.policy, each.kept, now); }, other);
    return use.units_for(seer, now);
  }

  template <pure_policy Kind>
  floor<Kind>* floor_for(const Kind& policy) {
    for (any_floor& each : all_) {
      auto* const own = std::get_if<floor<Kind>>(&each);
      if (own != nullptr && shape::of(own->policy) == shape::of(policy)) return own;
    }
    return nullptr;
  }

  std::vector<any_floor> all_;
};

}  // namespace dripgate::detail
