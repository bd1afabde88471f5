// The rules by which keys get a slot and lose it: by resting, by being folded into a floor, or by
// moving to another kind with the limiter's policy.
#include <algorithm>
#include <new>
#include <span>

#include "keys/side_tables.hpp"

namespace dripgate::detail {

key_shard::key_shard(const any_policy& policy, std::size_t number, table_commons& commons)
    : number_{number},
      shards_{commons.plan().shards()},
      commons_{&commons},
      policy_{policy},
      side_{std::make_unique<side_tables>(commons.plan())} {}

key_shard::~key_shard() = default;

template <pure_policy Kind>
auto key_shard::rested_at(instant now) const {
  const auto is_rested_as_own = kept_state<Kind>::rest_test(writer_of(kept_state<Kind>{}), now);
  return [this, now, is_rested_as_own](const kept_state<Kind>& kept) {
    if (kept.writer() == own_policy) [[likely]] {
      return is_rested_as_own(kept);
    }
    return kept_state<Kind>::rest_test(writer_of(kept), now)(kept);
  };
}

std::size_t key_shard::occupied() const {
  return std::apply([](const auto&... each) { return (each.occupied() + ...); }, tables_);
}

std::size_t key_shard::live_keys(instant now) const {
  std::size_t live = 0;
  kinds::each([&]<class Kind>() {
    if (this->table<Kind>().occupied() > 0) live += table<Kind>().count_live(rested_at<Kind>(now));
  });
  return live;
}

template <pure_policy Kind, class Dead>
void key_shard::rebuild(std::size_t rows, const Dead& dead, instant now) {
  table_of<Kind>& slots = table<Kind>();
  const std::size_t before = slots.occupied();
  slots.rebuild(rows, dead);
  if (slots.occupied() == before) return;
  commons_->give_back_slots(before - slots.occupied());
  reclaimed_at_ = std::max(now, reclaimed_at_);
}

/// To no fewer rows than it has. Throws std::bad_alloc, and is then as it was.
template <pure_policy Kind>
void key_shard::grow(std::size_t rows, instant now) {
  table_of<Kind>& slots = table<Kind>();
  if (rows > slots.rows() && rows <= most_rows_on_heap) {
    slots.move_to_heap(rows);
  } else if (rows > most_rows_on_heap && slots.rows() <= most_rows_on_heap) {
    slots.move_to(commons_->memory_for<Kind>().grid_of(number_));
  }
  rebuild<Kind>(rows, rested_at<Kind>(now), now);
  kinds_with_rows_ |= 1U << index_of_kind<Kind>;
  load_limits_[index_of_kind<Kind>] = commons_->plan().load_limit(rows);
  if (rows <= most_rows_on_heap) return;
  published_[index_of_kind<Kind>].start.store(slots.grid().start, std::memory_order_relaxed);
  published_[index_of_kind<Kind>].homes.store(slots.grid().homes, std::memory_order_relaxed);
}

template <pure_policy Kind>
bool key_shard::try_to_grow(std::size_t rows, instant now) try {
  grow<Kind>(rows, now);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

/// With `has_slot`, the key has just given up one of another kind. Null if there is no room.
template <pure_policy Kind>
kept_state<Kind>* key_shard::insert(fingerprint key, bool has_slot, instant now) {
  const table_plan& plan = commons_->plan();
  table_of<Kind>& slots = table<Kind>();
  if (has_slot) commons_->give_back_slots(1);
  if (commons_->out_of_slots()) return nullptr;
  if (slots.occupied() >= load_limits_[index_of_kind<Kind>]) [[unlikely]] {
    const std::size_t live = slots.count_live(rested_at<Kind>(now));
    if (!try_to_grow<Kind>(plan.next_rows(slots.rows(), live), now)) {
      if (slots.rows() == 0) return nullptr;
      fold(now);
      if (slots.occupied() >= load_limits_[index_of_kind<Kind>]) return nullptr;
    }
  }
  // All kinds together stay within one table's worth, so that a new policy finds room for them.
  if (slots.occupied() + occupied_by_others<Kind>() >= plan.most_in_a_shard()) [[unlikely]] {
    sweep(now);
    if (occupied() >= plan.most_in_a_shard() / 8 * 7) fold(now);
    if (occupied() >= plan.most_in_a_shard()) return nullptr;
  }
  const std::size_t position = slots.position_of(key);
  const std::size_t gap = slots.gap_from(position, rested_at<Kind>(now));
  if (slots[gap].key != 0) {
    reclaimed_at_ = now;
  } else if (gap + 1 == slots.size()) {
    std::ignore = try_to_grow<Kind>(plan.next_rows(slots.rows(), slots.size()), now);
    return nullptr;  // the caller tries again
  } else if (!commons_->take_slot()) {
    return nullptr;
  }
  return &slots.insert(position, gap, key, {});
}

/// Null unless the key is sure to be rested, and `cost` to be charged.
template <class Kind>
kept_state<Kind>* key_shard::insert_if_unused(fingerprint key, const Kind& policy,
                                              std::uint64_t cost, instant now) {
  const bool is_charged = cost > 0 && cost <= policy.largest_cost() && policy.count() > 0;
  const bool is_unused =
      now >= reclaimed_at_ && side_->floors.empty() && occupied_by_others<Kind>() == 0;
  // A log must first be given its share of the memory, and making room may raise a floor.
  const bool needs_nothing = !std::same_as<Kind, sliding_log> &&
                             table<Kind>().occupied() < load_limits_[index_of_kind<Kind>];
  return is_charged && is_unused && needs_nothing ? insert<Kind>(key, false, now) : nullptr;
}

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): no template can stand for an instantiation
#define DRIPGATE_INSERTS(Kind)                                                                    \
  template kept_state<Kind>* key_shard::insert(fingerprint, bool, instant);                       \
  template kept_state<Kind>* key_shard::insert_if_unused(fingerprint, const Kind&, std::uint64_t, \
                                                         instant)
DRIPGATE_INSERTS(token_bucket);
DRIPGATE_INSERTS(sliding_log);
DRIPGATE_INSERTS(fixed_window);
DRIPGATE_INSERTS(sliding_window);
DRIPGATE_INSERTS(calendar_quota);
DRIPGATE_INSERTS(in_flight);

void key_shard::sweep(instant now) {
  kinds::each([&]<class Kind>() {
    if (this->table<Kind>().count_live(rested_at<Kind>(now)) == table<Kind>().occupied()) return;
    rebuild<Kind>(table<Kind>().rows(), rested_at<Kind>(now), now);
  });
}

/// The use below which about a third of the keys lie. Slots are in the order of their
/// fingerprints, so the first few are a fair sample.
double key_shard::light_load(instant now) const {
  constexpr std::size_t samples = 48;
  std::array<double, samples + kind_count> loads{};
  std::size_t taken = 0;
  kinds::each([&]<class Kind>() {
    const table_of<Kind>& slots = table<Kind>();
    if (!rate_policy<Kind> || slots.occupied() == 0) return;
    std::size_t left = std::min(slots.occupied(), (samples * slots.occupied() / occupied()) + 1);
    for (std::size_t index = 0; left > 0; ++index) {
      if (slots[index].key == 0) continue;
      const Kind writer = writer_of(slots[index].state);
      loads.at(taken++) = as_number(writer.in_use(slots[index].state.open(writer), now));
      --left;
    }
  });
  const std::span sampled = std::span{loads}.first(taken);
  std::ranges::sort(sampled);
  return loads.at(taken / 3);
}

void key_shard::fold(instant now) {
  const double most = light_load(now);
  side_->floors.drop_rested(now);
  kinds::each([&]<class Kind>() {
    if constexpr (rate_policy<Kind>) {
      const auto is_dropped = [&](const kept_state<Kind>& kept) {
        const Kind writer = writer_of(kept);
        const auto& state = kept.open(writer);
        if (writer.rested(state, now)) return true;
        const bool is_folded =
            as_number(writer.in_use(state, now)) <= most && side_->floors.fold(writer, state, now);
        overflowed_ += is_folded ? 1 : 0;
        return is_folded;
      };
      if (table<Kind>().occupied() == 0) return;
      side_->floors.reserve();
      rebuild<Kind>(table<Kind>().rows(), is_dropped, now);
    }
  });
  reclaimed_at_ = std::max(now, reclaimed_at_);
}

void key_shard::report_policies() {
  kinds::each([&]<class Kind>() {
    table<Kind>().for_each([&](const auto& slot) {
      if (slot.state.writer() != own_policy) commons_->policies().keep(slot.state.writer());
    });
  });
}

template <pure_policy Old, pure_policy Next>
void key_shard::convert(const Old& old, const Next& next, instant now) {
  const auto converted = [&](kept_state<Old>& kept) {
    auto&& before = kept.open(old);
    auto after = carry_over(old, std::move(before), next, now);
    if constexpr (std::same_as<Next, sliding_log>) after.draw_on(commons_->logs());
    kept_state<Next> fresh;
    fresh.stamp(next, own_policy, after, now);
    return fresh;
  };
  if constexpr (std::same_as<Old, Next>) {
    table<Old>().for_each([&](auto& slot) {
      if (slot.state.writer() == own_policy) slot.state = converted(slot.state);
    });
  } else if (table<Old>().occupied() > 0) {
    // Keys come in order here, so the table must have its size beforehand.
    table_of<Next>& slots = table<Next>();
    const std::size_t rows = commons_->plan().rows_for_keys(occupied());
    std::ignore = try_to_grow<Next>(std::max(rows, slots.rows()), now);
    std::size_t moved = 0;
    table<Old>().for_each([&](auto& slot) {
      if (slot.state.writer() != own_policy) return;
      kept_state<Next> kept = converted(slot.state);
      if (next.rested(kept.open(next), now)) return;
      if (slots.rows() == 0) return void(side_->floors.fold(next, kept.open(next), now));
      const std::size_t position = slots.position_of(slot.key);
      std::size_t gap = position;
      while (slots[gap].key != 0) ++gap;
      if (gap + 1 == slots.size()) return void(side_->floors.fold(next, kept.open(next), now));
      slots.insert(position, gap, slot.key, std::move(kept));
      ++moved;
    });
    commons_->keep_slots(moved);
    const auto has_left = [](const kept_state<Old>& kept) { return kept.writer() == own_policy; };
    rebuild<Old>(table<Old>().rows(), has_left, now);
  }
}

void key_shard::prepare_policy(const any_policy& next, instant now) {
  next.visit([&]<class Next>(const Next& /*policy*/) {
    if (occupied_by_others<Next>() == 0) return;
    grow<Next>(std::max(commons_->plan().rows_for_keys(occupied()), table<Next>().rows()), now);
  });
}

void key_shard::set_policy(const any_policy& next, instant now) {
  const any_policy old = policy_;
  old.visit([&]<class Old>(const Old& before) {
    next.visit([&]<class Next>(const Next& after) {
      if constexpr (rate_policy<Old> && rate_policy<Next>) {
        convert(before, after, now);
        side_->floors.change_policy(before, after, now);
      }
    });
  });
  policy_ = next;
  side_->epochs.end_for_all();
}

}  // namespace dripgate::detail
