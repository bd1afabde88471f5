#include <dripgate/detail/key_table.hpp>

#include <dripgate/gate.hpp>

namespace dripgate::detail {
namespace {

void reserve_slots(table_commons& commons, const any_policy& policy) {
  policy.visit([&]<class Kind>(const Kind& /*policy*/) { commons.memory_for<Kind>(); });
}

}  // namespace

key_table::key_table(const any_policy& policy, std::size_t max_keys, std::size_t max_log_bytes,
                     clock_ref clock)
    : commons_{max_keys, max_log_bytes},
      clock_{clock},
      own_kind_{policy.kind_index()},
      counts_places_{policy.counts_places()},
      policy_{policy},
      swept_at_(commons_.plan().shards()),
      shards_(commons_.plan().shards()) {
  reserve_slots(commons_, policy);
  for (std::size_t i = 0; i < shards_.size(); ++i) shards_[i].emplace(policy, i, commons_);
}

/// Runs `attempt()` until it lacks nothing, and says whether it came to that. Other threads may
/// take the room that this one makes, so it tries a few times.
template <class Attempt>
[[gnu::always_inline]] inline bool key_table::with_room(std::unique_lock<key_shard>& hold,
                                                        instant now, const Attempt& attempt) {
  constexpr int most_attempts = 8;
  lack lacking =
      commons_.low_on_log_memory() && commons_.sweep_is_due(now) ? lack::slot : attempt();
  for (int attempts = 1; lacking != lack::nothing && attempts < most_attempts; ++attempts) {
    hold.unlock();
    make_room(lacking);
    hold.lock();
    lacking = attempt();
  }
  return lacking == lack::nothing;
}

decision key_table::acquire_and_unlock(fingerprint key, const packed_policy& brought,
                                       std::uint64_t cost, instant now) {
  key_shard& shard = shard_of(key);
  std::unique_lock hold{shard, std::adopt_lock};
  decision answer;
  if (!with_room(hold, now, [&] { return shard.acquire(key, brought, cost, now, answer); })) {
    answer = shard.refuse_for_room(brought, now);
  }
  return answer;
}

void key_table::ask(claim& wanted, intent purpose, std::optional<instant> at, decision& answer) {
  key_shard& shard = shard_of(wanted.key.low);
  std::unique_lock hold{shard};
  const instant now = at ? *at : clock_.now();
  if (!with_room(hold, now, [&] { return shard.ask(wanted, purpose, now, answer); })) {
    answer = shard.refuse_for_room(wanted.brought, now);
  }
}

void key_table::settle(const claim& charged, std::uint64_t actual) {
  key_shard& shard = shard_of(charged.key.low);
  std::unique_lock hold{shard};
  const instant now = clock_.now();
  if (!with_room(hold, now, [&] { return shard.settle(charged, actual, now); })) {
    std::ignore = shard.refuse_for_room(charged.brought, now);
  }
}

void key_table::reset(fingerprint key) {
  const std::lock_guard hold{shard_of(key)};
  shard_of(key).reset(key, clock_.now());
}

std::size_t key_table::live_keys() const {
  std::size_t sum = 0;
  for (auto& shard : shards_) {
    const std::lock_guard hold{*shard};
    sum += shard->live_keys(clock_.now());
  }
  return sum;
}

std::uint64_t key_table::overflowed() const {
  std::uint64_t sum = 0;
  for (auto& shard : shards_) {
    const std::lock_guard hold{*shard};
    sum += shard->overflowed();
  }
  return sum;
}

any_policy key_table::policy() const {
  const std::lock_guard hold{policy_mutex_};
  return policy_;
}

std::function<bool()> key_table::prepare_policy(const any_policy& next) {
  reserve_slots(commons_, next);
  return [this, next] {
    const std::lock_guard hold{policy_mutex_};
    if (std::exchange(policy_, next) == next) return false;
    for (auto& shard : shards_) {
      const std::lock_guard hold_shard{*shard};
      shard->set_policy(next, clock_.now());
    }
    own_kind_ = next.kind_index();
    return true;
  };
}

void key_table::make_room(lack lacking) {
  const std::lock_guard hold{room_mutex_};
  const instant now = clock_.now();
  if (lacking == lack::policy_id) free_policy_ids(now);
  if (lacking != lack::slot) return;
  sweep_for_room(now);
  if (!counts_places_) fold_for_room(now);
}

/// It grows with the table, so that a flood cannot make these rounds the main work.
std::chrono::nanoseconds key_table::rest_between_rounds() const {
  return std::chrono::nanoseconds{100} * static_cast<std::int64_t>(commons_.plan().max_keys());
}

/// Drops rested keys, shard after shard, until there is room.
void key_table::sweep_for_room(instant now) {
  constexpr std::size_t most_keys_per_call = 100'000;
  const std::size_t keys_per_shard = commons_.plan().max_keys() / shards_.size();
  for (std::size_t swept = 0; swept < most_keys_per_call; swept += keys_per_shard) {
    const bool is_short = commons_.out_of_slots() || commons_.low_on_log_memory();
    if (!is_short || !commons_.sweep_is_due(now)) return;
    const std::lock_guard hold{*shards_[next_to_sweep_]};
    shards_[next_to_sweep_]->sweep(now);
    swept_at_[next_to_sweep_] = now;
    next_to_sweep_ = (next_to_sweep_ + 1) & shard_mask_;
    if (const std::optional<instant> last = swept_at_[next_to_sweep_]) {
      commons_.next_sweep_at(*last + rest_between_rounds());
    }
  }
}

void key_table::fold_for_room(instant now) {
  for (std::size_t left = shards_.size(); left > 0 && commons_.out_of_slots(); --left) {
    key_shard& shard = *shards_[next_to_fold_++ & shard_mask_];
    const std::lock_guard hold{shard};
    shard.fold(now);
  }
}

void key_table::free_policy_ids(instant now) {
  if (now < next_census_) return;
  next_census_ = now + std::max<std::chrono::nanoseconds>(rest_between_rounds(),
                                                          std::chrono::milliseconds{100});
  commons_.policies().begin_census();
  for (auto& shard : shards_) {
    const std::lock_guard hold{*shard};
    shard->sweep(now);
    shard->report_policies();
  }
  commons_.policies().end_census();
}

}  // namespace dripgate::detail
