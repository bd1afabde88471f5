#include "engine/rule.hpp"

#include <algorithm>

#include <dripgate/redis/limiter.hpp>

namespace dripgate::app {
namespace {

using kind = key_source::kind;

/// In this process a header counts under its digest, which is all that a file may know of it.
std::string_view local_key(const redis::sha256_digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

void move_use(std::string_view key, keyed_limiter<>& from, keyed_limiter<>& to) {
  const std::uint64_t used = from.policy().largest_cost() - from.peek(key, 0).remaining();
  std::ignore = to.try_acquire(key, std::min(used, to.peek(key, 0).remaining()));
  from.reset(key);
}

}  // namespace

rule::rule(const rule_settings& spec, nanoseconds usual_wait, const engine_options& options,
           const rule* previous)
    : spec_{&spec},
      options_{&options},
      scope_{spec},
      wait_{spec.wait.value_or(usual_wait)},
      header_{spec.by.header},
      tiers_{{spec.name, spec.limit, {}}},
      record_{previous != nullptr ? previous->record_ : std::make_shared<record>(options)} {
  for (const tier_settings& each : spec.tiers) {
    for (const redis::sha256_digest& key : each.keys) listed_.emplace(key, tiers_.size());
    tiers_.push_back({spec.name + '/' + each.name, each.limit, {}});
  }
  const bool has_same_keys =
      previous != nullptr && previous->spec_->spread == spec.spread &&
      (options.store == nullptr || previous->spec_->dry_run == spec.dry_run) &&
      (previous->spec_->by.from == kind::global) == (spec.by.from == kind::global);
  for (tier& each : tiers_) {
    if (has_same_keys) {
      const auto old = std::ranges::find(previous->tiers_, each.name, &tier::name);
      if (old != previous->tiers_.end()) each.limiter = old->limiter;
    }
    if (!each.limiter.any) each.limiter = make_limiter(each.limit);
  }
}

rule::limiter_handle rule::make_limiter(const any_policy& limit) const {
  const bool is_global = spec_->by.from == kind::global;
  if (options_->store != nullptr) {
    // One group for all, so that no later change to the rules can move a key to another slot.
    // Tiers share the rule's name, so a key that changes tier keeps its state.
    const redis::limiter_options placing{.group = spec_->spread ? "" : "rules",
                                         .max_keys = is_global ? 1 : options_->max_keys,
                                         .is_expendable = spec_->dry_run};
    return {std::make_shared<redis::limiter>(*options_->store, spec_->name, limit, placing)};
  }
  if (is_global) return {std::make_shared<limiter<>>(limit, options_->clock)};
  const auto table = std::make_shared<keyed_limiter<>>(
      limit, keyed_options{.max_keys = options_->max_keys}, options_->clock);
  return {table, table.get()};
}

void rule::prepare_handover(const rule& previous, handover& steps) const {
  for (const tier& each : tiers_) steps.push_back(each.limiter.any->prepare_policy(each.limit));
  std::map listed = previous.listed_;
  listed.insert(listed_.begin(), listed_.end());
  for (const auto& [digest, index] : listed) {
    keyed_limiter<>* const from = previous.tier_of(digest).limiter.table;
    keyed_limiter<>* const to = tier_of(digest).limiter.table;
    if (from == nullptr || to == nullptr || from == to) continue;
    steps.emplace_back([key = digest, from, to] { move_use(local_key(key), *from, *to); });
  }
}

const rule::tier& rule::tier_of(const redis::sha256_digest& key) const {
  const auto found = listed_.find(key);
  return tiers_[found == listed_.end() ? 0 : found->second];
}

rule::charge rule::charge_for(const http::request_view& request, const http::by_address& addresses,
                              const http::address& client) const {
  const auto charge_on = [this](const tier& chosen, std::string_view key) {
    claim wanted = chosen.limiter.any->claim(key, spec_->cost);
    wanted.is_firm = true;
    return charge{wanted, chosen.name};
  };
  if (spec_->by.from == kind::global) return charge_on(tiers_.front(), {});
  const std::string_view value = spec_->by.from == kind::header ? header_.value(request) : "";
  if (value.empty()) return charge_on(tiers_.front(), addresses.key_of(client));
  const redis::sha256_digest digest = redis::sha256(value);
  return charge_on(tier_of(digest), options_->store != nullptr ? value : local_key(digest));
}

void rule::note_refusal(std::size_t desk, const http::address& client) const {
  counts().add(desk, spec_->dry_run ? would_refuse : refused);
  if (const sample taken = record_->log.try_sample(); taken && options_->on_refusal) {
    options_->on_refusal(*spec_, client, taken.skipped);
  }
}

std::uint64_t rule::live_keys() const {
  std::uint64_t sum = 0;
  for (const tier& each : tiers_) sum += each.limiter.table ? each.limiter.table->live_keys() : 0;
  return sum;
}

std::uint64_t rule::overflowed() const {
  std::uint64_t sum = 0;
  for (const tier& each : tiers_) sum += each.limiter.table ? each.limiter.table->overflowed() : 0;
  return sum;
}

}  // namespace dripgate::app
