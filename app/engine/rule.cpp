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

}  // namespace

rule::rule(const rule_settings& spec, nanoseconds usual_wait, const engine_options& options,
           const rule* previous)
    : spec_{&spec},
      options_{&options},
      scope_{spec},
      wait_{spec.wait.value_or(usual_wait)},
      header_{spec.by.header},
      tiers_{{spec.name, spec.limit}},
      record_{previous != nullptr ? previous->record_ : std::make_shared<record>(options)} {
  for (const tier_settings& each : spec.tiers) {
    for (const redis::sha256_digest& key : each.keys) listed_.emplace(key, tiers_.size());
    tiers_.push_back({spec.name + '/' + each.name, each.limit});
  }
  // It stays so after such a tier has gone, since its keys may still have use of that kind.
  mixes_kinds_ = has_tier_of_other_kind() || (previous != nullptr && previous->mixes_kinds_);
  if (previous != nullptr && can_keep_limiter_of(*previous)) {
    limiter_ = previous->limiter_;
    table_ = previous->table_;
  } else {
    make_limiter();
  }
}

bool rule::has_tier_of_other_kind() const {
  return std::ranges::any_of(tiers_, [this](const tier& each) {
    return each.limit.count() > 0 && each.limit.kind_index() != spec_->limit.kind_index();
  });
}

bool rule::can_keep_limiter_of(const rule& previous) const {
  const rule_settings& old = *previous.spec_;
  const bool has_same_options =
      old.dry_run == spec_->dry_run && previous.mixes_kinds_ == mixes_kinds_;
  return old.spread == spec_->spread && (options_->store == nullptr || has_same_options) &&
         (old.by.from == kind::global) == (spec_->by.from == kind::global);
}

void rule::make_limiter() {
  const bool is_global = spec_->by.from == kind::global;
  if (options_->store != nullptr) {
    // One group for all, so that no later change to the rules can move a key to another slot.
    const redis::limiter_options placing{.group = spec_->spread ? "" : "rules",
                                         .max_keys = is_global ? 1 : options_->max_keys,
                                         .is_expendable = spec_->dry_run,
                                         .mixes_kinds = mixes_kinds_,
                                         .lease = options_->lease};
    limiter_ =
        std::make_shared<redis::limiter>(*options_->store, spec_->name, spec_->limit, placing);
  } else if (is_global) {
    limiter_ = std::make_shared<limiter<>>(spec_->limit, options_->clock);
  } else {
    const auto table = std::make_shared<keyed_limiter<>>(
        spec_->limit, keyed_options{.max_keys = options_->max_keys}, options_->clock);
    table_ = table.get();
    limiter_ = table;
  }
}

void rule::prepare_handover(handover& steps) const {
  steps.push_back(limiter_->prepare_policy(spec_->limit));
}

const rule::tier& rule::tier_of(const redis::sha256_digest& key) const {
  const auto found = listed_.find(key);
  return tiers_[found == listed_.end() ? 0 : found->second];
}

rule::charge rule::charge_for(const http::request_view& request, const http::by_address& addresses,
                              const http::address& client) const {
  const auto charge_on = [this](const tier& chosen, std::string_view key) {
    // In the store only a brought policy leaves another's state alone, so the first tier's is too.
    const bool is_brought = &chosen != &tiers_.front() || (tiers_.size() > 1 && table_ == nullptr);
    claim wanted = limiter_->claim(key, spec_->cost);
    if (is_brought) wanted = bringing(wanted, chosen.limit);
    wanted.is_firm = true;
    return charge{wanted, chosen.name};
  };
  if (spec_->by.from == kind::global) return charge_on(tiers_.front(), {});
  const std::string_view value = spec_->by.from == kind::header ? header_.value(request) : "";
  if (value.empty()) return charge_on(tiers_.front(), addresses.key_of(client));
  if (options_->store != nullptr && listed_.empty()) return charge_on(tiers_.front(), value);
  const redis::sha256_digest digest = redis::sha256(value);
  return charge_on(tier_of(digest), options_->store != nullptr ? value : local_key(digest));
}

void rule::note_refusal(std::size_t desk, const http::address& client) const {
  counts().add(desk, spec_->dry_run ? would_refuse : refused);
  if (const sample taken = record_->log.try_sample(); taken && options_->on_refusal) {
    options_->on_refusal(*spec_, client, taken.skipped);
  }
}

std::uint64_t rule::live_keys() const { return table_ != nullptr ? table_->live_keys() : 0; }
std::uint64_t rule::overflowed() const { return table_ != nullptr ? table_->overflowed() : 0; }

}  // namespace dripgate::app
