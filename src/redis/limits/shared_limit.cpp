#include "redis/limits/shared_limit.hpp"

#include <bit>
#include <stdexcept>

#include <boost/algorithm/hex.hpp>

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;

/// A name can then pass neither for the next part of a key nor for a cluster's hash tag.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    if (std::string_view{"%:{}"}.find(c) == std::string_view::npos) {
      safe += c;
    } else {
      safe += '%';
      boost::algorithm::hex(&c, &c + 1, std::back_inserter(safe));
    }
  }
  return safe;
}

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

shared_limit::shared_limit(const store_options& store, clock_ref clock, std::string_view name,
                           const any_policy& policy, const limiter_options& options)
    : id_{next_id()},
      prefix_{store.prefix},
      name_{escaped(name)},
      group_{escaped(options.group)},
      is_expendable_{options.is_expendable},
      mixes_kinds_{options.mixes_kinds && !policy.counts_places()},
      policy_{policy} {
  if (options.lease != 0ms && (options.lease < 1ms || options.lease > 1min)) {
    throw std::invalid_argument{"a lease's term must be from 1 ms to a minute, or zero for none"};
  }
  if (policy.counts_places()) {
    places_.emplace();
  } else if (options.lease > 0ms) {
    leases_ = std::make_unique<lease_table>(options.lease, clock);
  }
  if (store.when_failing == on_error::local) share_.emplace(policy, options.max_keys, clock);
}

any_policy shared_limit::policy() const {
  const std::lock_guard hold{policy_lock_};
  return policy_;
}

std::function<bool()> shared_limit::prepare_policy(const any_policy& next) {
  return [this, next, change_share = share_ ? share_->prepare_policy(next) : nullptr] {
    const std::lock_guard one_at_a_time{change_mutex_};
    std::unique_lock hold{policy_lock_};
    if (std::exchange(policy_, next) == next) return false;
    epochs_.end_for_all();
    epoch_ = epochs_.current();
    hold.unlock();
    if (change_share) change_share();
    if (leases_) leases_->for_each([](key_digest, leased_key& key, instant) { key.end(); });
    return true;
  };
}

void shared_limit::end_leases(key_digest key, bool pauses) const {
  if (!leases_) return;
  leases_->with(key, [pauses](leased_key& own, instant now) {
    own.end();
    if (pauses) own.pause_renewals(now);
    return true;
  });
}

bool shared_limit::epoch_lasts(const claim& charged, instant now) {
  const std::lock_guard hold{policy_lock_};
  return epochs_.lasts(charged.key.low, charged.epoch, now);
}

void shared_limit::reset(key_digest key, instant now) {
  std::unique_lock hold{policy_lock_};
  // Which policy charged it is not known here, so this allows for any that a call may bring.
  epochs_.end_for(key.low, dripgate::detail::later_by(now, 2 * max_period), now);
  epoch_ = epochs_.current();
  hold.unlock();
  if (share_) share_->reset(key);
}

std::string shared_limit::key_in_redis(key_digest key, const any_policy& policy,
                                       bool in_cluster) const {
  const bool grouped = in_cluster && !group_.empty();
  const std::string_view kind = policy.name();
  std::string text;
  text.reserve(prefix_.size() + group_.size() + name_.size() + kind.size() + 40);
  text.append(prefix_).append(":");
  if (grouped) text.append("{").append(group_).append("}:");
  text.append(name_).append(":").append(kind).append(grouped ? ":" : ":{");
  std::array<char, 32> digits{};
  boost::algorithm::hex_lower(std::bit_cast<std::array<unsigned char, 16>>(key), digits.begin());
  text.append(digits.data(), digits.size()).append(grouped ? "" : "}");
  return text;
}

}  // namespace dripgate::redis::detail
