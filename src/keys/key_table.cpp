#include <dripgate/detail/key_table.hpp>

#include <dripgate/gate.hpp>

namespace dripgate::detail {

key_table::key_table(const any_policy& policy, std::size_t max_keys, std::size_t max_log_bytes,
                     clock_ref clock)
    : commons_{max_keys, max_log_bytes},
      clock_{clock},
      own_kind_{policy.kind_index()},
      counts_places_{policy.counts_places()},
      policy_{policy},
      shards_(commons_.plan().shards()) {}

key_table::~key_table() {
  for (const key_shard* const each : shards_) delete each;
}

key_shard& key_table::make_shard(std::size_t number) {
  const std::lock_guard hold{policy_mutex_};
  if (shards_[number] == nullptr) {
    shards_[number].store(new key_shard{policy_, number, commons_}, std::memory_order_release);
  }
  return *shards_[number];
}

/// Under its lock, if it has been made.
template <class Visit>
void key_table::with_shard(std::size_t number, const Visit& visit) const {
  if (key_shard* const shard = shards_[number]) {
    const std::lock_guard hold{*shard};
    visit(*shard);
  }
}

template <class Visit>
void key_table::with_each_shard(const Visit& visit) const {
  for (std::size_t number = 0; number < shards_.size(); ++number) with_shard(number, visit);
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
  claim wanted;
  wanted.key.low = key;
  wanted.cost = cost;
  wanted.brought = brought;
  wanted.is_firm = true;
  decision answer;
  if (!with_room(hold, now, [&] { return shard.ask(wanted, intent::acquire, now, answer); })) {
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
  with_each_shard([&](const key_shard& shard) { sum += shard.live_keys(clock_.now()); });
  return sum;
}

std::uint64_t key_table::overflowed() const {
  std::uint64_t sum = 0;
  with_each_shard([&](const key_shard& shard) { sum += shard.overflowed(); });
  return sum;
}

any_policy key_table::policy() const {
  const std::lock_guard hold{policy_mutex_};
  return policy_;
}

std::function<bool()> key_table::prepare_policy(const any_policy& next) {
  with_each_shard([&](key_shard& shard) { shard.prepare_policy(next, clock_.now()); });
  return [this, next] {
    const std::lock_guard hold{policy_mutex_};
    if (std::exchange(policy_, next) == next) return false;
    with_each_shard([&](key_shard& shard) { shard.set_policy(next, clock_.now()); });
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
    with_shard(next_to_sweep_, [now](key_shard& shard) { shard.sweep(now); });
    swept_at_.resize(shards_.size());
    swept_at_[next_to_sweep_] = now;
    next_to_sweep_ = (next_to_sweep_ + 1) & shard_mask_;
    if (const std::optional<instant> last = swept_at_[next_to_sweep_]) {
      commons_.next_sweep_at(*last + rest_between_rounds());
    }
  }
}

void key_table::fold_for_room(instant now) {
  for (std::size_t left = shards_.size(); left > 0 && commons_.out_of_slots(); --left) {
    with_shard(next_to_fold_++ & shard_mask_, [now](key_shard& shard) { shard.fold(now); });
  }
}

void key_table::free_policy_ids(instant now) {
  if (now < next_census_) return;
  next_census_ = now + std::max<std::chrono::nanoseconds>(rest_between_rounds(),
                                                          std::chrono::milliseconds{100});
  commons_.policies().begin_census();
  with_each_shard([now](key_shard& shard) {
    shard.sweep(now);
    shard.report_policies();
  });
  commons_.policies().end_census();
}

}  // namespace dripgate::detail
