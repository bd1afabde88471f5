#include "shared_limit.hpp"

#include <algorithm>
#include <bit>

#include <boost/algorithm/hex.hpp>

namespace dripgate::redis::detail {
namespace {

using dripgate::detail::low_half;
using dripgate::detail::ticks;

std::uint64_t part_of(std::uint64_t whole, std::uint64_t parts) {
  return low_half(dripgate::detail::divide_up(whole, parts));
}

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

token_bucket share_of(const token_bucket& whole, std::uint64_t parts) {
  if (whole.count() == 0) return whole;
  const bool can_stretch = ticks(whole.period()) <= ticks(max_period) / parts;
  const std::uint64_t count = can_stretch ? whole.count() : part_of(whole.count(), parts);
  const auto period = whole.period() * static_cast<std::int64_t>(can_stretch ? parts : 1);
  const auto most_burst = dripgate::detail::times(ticks(max_refill), count) / ticks(period);
  return {count, period,
          low_half(std::min<dripgate::detail::wide>(part_of(whole.burst(), parts), most_burst))};
}

template <policy Window>
Window share_of(const Window& whole, std::uint64_t parts) {
  return {part_of(whole.count(), parts), whole.period()};
}

any_policy share_of_any(const any_policy& whole, std::uint64_t parts) {
  return whole.visit([&](const auto& rule) { return any_policy{share_of(rule, parts)}; });
}

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

shared_limit::shared_limit(const store_options& store, clock_ref clock, std::string_view name,
                           const any_policy& rule, const limiter_options& options)
    : id_{next_id()},
      prefix_{store.prefix},
      name_{escaped(name)},
      group_{escaped(options.group)},
      policy_{rule} {
  if (store.when_failing == on_error::local) {
    share_.emplace(rule, keyed_options{.max_keys = options.max_keys}, clock);
    spent_.emplace(rule, keyed_options{.max_keys = options.max_keys}, clock);
  }
}

any_policy shared_limit::policy() const {
  const std::lock_guard hold{mutex_};
  return policy_;
}

void shared_limit::set_policy(const any_policy& next) {
  const std::lock_guard hold{mutex_};
  if (std::exchange(policy_, next) == next) return;
  for (auto& epoch : epochs_) ++epoch;
  if (share_) resize_share();
}

std::uint32_t shared_limit::epoch_of(key_digest key) const {
  return epochs_.at(key.low % epochs_.size()) % charged_on_share;
}

void shared_limit::reset(key_digest key) {
  // A log needs no new epoch: the entry that a refund looks for is gone.
  if (policy().name() != sliding_log::name) ++epochs_.at(key.low % epochs_.size());
  if (!share_) return;
  share_->reset(key.low);
  spent_->reset(key.low);
}

std::string shared_limit::key_in_redis(key_digest key, const any_policy& rule,
                                       bool in_cluster) const {
  const bool grouped = in_cluster && !group_.empty();
  const std::string_view kind = rule.name();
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

keyed_limiter<>& shared_limit::share_among(std::uint64_t processes) {
  if (std::exchange(sharers_, processes) != processes) resize_share();
  return *share_;
}

void shared_limit::resize_share() {
  share_->set_policy(share_of_any(policy_, sharers_));
  spent_->set_policy(share_->policy());
}

void shared_limit::spent_from_share(const claim& admitted) {
  std::ignore = spent_->try_acquire(admitted.key.low, admitted.cost);
}

void shared_limit::saw(key_digest key, const decision& answer, std::uint64_t processes) {
  const std::lock_guard hold{mutex_};
  keyed_limiter<>& share = share_among(processes);
  const std::uint64_t room =
      std::min(part_of(answer.remaining(), processes), spent_->peek(key.low, 0).remaining());
  share.reset(key.low);
  const std::uint64_t size = share.peek(key.low, 0).remaining();
  std::ignore = share.try_acquire(key.low, dripgate::detail::excess(size, room));
}

claim shared_limit::on_share(const claim& wanted, std::uint64_t processes) {
  const std::lock_guard hold{mutex_};
  return share_among(processes).claim(wanted.key.low, wanted.cost);
}

}  // namespace dripgate::redis::detail
