#include "serve/rule.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include <dripgate/redis/limiter.hpp>

namespace dripgate::app {
namespace {

using kind = key_source::kind;

std::shared_ptr<gate> make_limiter(const rule_settings& spec, const any_policy& limit,
                                   const settings& config, redis::store* store) {
  const std::size_t max_keys = spec.by.from == kind::global ? 1 : config.fixed.max_keys;
  if (store != nullptr) {
    // One group for all, so that no later change to the rules can move a key to another slot.
    // Tiers share the rule's name, so a key that changes tier keeps its state.
    return std::make_shared<redis::limiter>(
        *store, spec.name, limit,
        redis::limiter_options{spec.spread ? "" : "rules", max_keys, spec.dry_run});
  }
  if (spec.by.from == kind::global) return std::make_shared<limiter<>>(limit);
  return std::make_shared<keyed_limiter<>>(limit, keyed_options{.max_keys = max_keys});
}

/// In this process a header counts under its digest, which is all that a file may know of it.
std::string_view local_key(const redis::sha256_digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

const keyed_limiter<>* keyed(const std::shared_ptr<gate>& limiter) {
  return dynamic_cast<const keyed_limiter<>*>(limiter.get());
}

void move_use(std::string_view key, gate& from, gate& to) {
  auto* const source = dynamic_cast<keyed_limiter<>*>(&from);
  auto* const target = dynamic_cast<keyed_limiter<>*>(&to);
  if (source == nullptr || target == nullptr || source == target) return;
  const std::uint64_t used = source->policy().largest_cost() - source->peek(key, 0).remaining();
  std::ignore = target->try_acquire(key, std::min(used, target->peek(key, 0).remaining()));
  source->reset(key);
}

}  // namespace

rule::rule(const rule_settings& spec, const settings& config, redis::store* store,
           const rule* previous)
    : spec_{&spec},
      scope_{spec},
      wait_{spec.wait.value_or(config.wait)},
      header_{spec.by.header},
      tiers_{{spec.name, spec.limit, nullptr}},
      record_{previous != nullptr ? previous->record_
                                  : std::make_shared<record>(config.fixed.threads)} {
  for (const tier_settings& each : spec.tiers) {
    for (const redis::sha256_digest& key : each.keys) listed_.emplace(key, tiers_.size());
    tiers_.push_back({spec.name + '/' + each.name, each.limit, nullptr});
  }
  const bool has_same_keys =
      previous != nullptr && previous->spec_->spread == spec.spread &&
      (store == nullptr || previous->spec_->dry_run == spec.dry_run) &&
      (previous->spec_->by.from == kind::global) == (spec.by.from == kind::global);
  for (tier& each : tiers_) {
    if (has_same_keys) {
      const auto old = std::ranges::find(previous->tiers_, each.name, &tier::name);
      if (old != previous->tiers_.end()) each.limiter = old->limiter;
    }
    if (!each.limiter) each.limiter = make_limiter(spec, each.limit, config, store);
  }
}

void rule::take_over(const rule& previous) const {
  for (const tier& each : tiers_) each.limiter->replace_policy(each.limit);
  std::map moved = previous.listed_;
  moved.insert(listed_.begin(), listed_.end());
  for (const auto& [key, index] : moved) {
    move_use(local_key(key), *previous.tier_of(key).limiter, *tier_of(key).limiter);
  }
}

const rule::tier& rule::tier_of(const redis::sha256_digest& key) const {
  const auto found = listed_.find(key);
  return tiers_[found == listed_.end() ? 0 : found->second];
}

rule::charge rule::charge_for(const http::request_view& request, const http::by_address& addresses,
                              const http::address& client) const {
  const auto charge_on = [this](const tier& chosen, std::string_view key) {
    return charge{chosen.limiter->claim_for(key, spec_->cost), chosen.name};
  };
  if (spec_->by.from == kind::global) return charge_on(tiers_.front(), {});
  const std::string_view value = spec_->by.from == kind::header ? header_.value(request) : "";
  if (value.empty()) return charge_on(tiers_.front(), addresses.key_of(client));
  const redis::sha256_digest digest = redis::sha256(value);
  const tier& chosen = tier_of(digest);
  return charge_on(chosen, chosen.limiter->is_remote() ? value : local_key(digest));
}

void rule::note_refusal(std::size_t worker, const http::address& client) const {
  counts().add(worker, spec_->dry_run ? would_refuse : refused);
  if (const sample taken = record_->log.try_sample()) {
    spdlog::info("rule {:?} {} {}{}", spec_->name, spec_->dry_run ? "would refuse" : "refused",
                 client.to_string(),
                 taken.skipped == 0
                     ? ""
                     : fmt::format(", and {} more since the last such line", taken.skipped));
  }
}

std::uint64_t rule::live_keys() const {
  std::uint64_t sum = 0;
  for (const tier& each : tiers_)
    sum += keyed(each.limiter) != nullptr ? keyed(each.limiter)->live_keys() : 0;
  return sum;
}

std::uint64_t rule::overflowed() const {
  std::uint64_t sum = 0;
  for (const tier& each : tiers_)
    sum += keyed(each.limiter) != nullptr ? keyed(each.limiter)->overflowed() : 0;
  return sum;
}

}  // namespace dripgate::app
