#include "redis/limits/script.hpp"

#include <openssl/sha.h>

#include <algorithm>
#include <bit>

#include <boost/algorithm/hex.hpp>

#include <dripgate/detail/steps.hpp>
#include <dripgate/error.hpp>

#include "redis/transport/reply.hpp"

namespace dripgate::redis::detail {
namespace {

using dripgate::detail::low_half;
using dripgate::detail::ticks;
using dripgate::detail::times;
using dripgate::detail::wide;
using std::chrono::microseconds;
using std::chrono::nanoseconds;

static_assert(std::endian::native == std::endian::little, "the script's doubles are little-endian");

constexpr std::string_view decide_source =
// clang-format off: the order matters
#include "redis/limits/script/prelude.lua.inc"
#include "redis/limits/script/wide.lua.inc"
#include "redis/limits/script/token_bucket.lua.inc"
#include "redis/limits/script/windows.lua.inc"
#include "redis/limits/script/sliding_log.lua.inc"
#include "redis/limits/script/batch.lua.inc"
    // clang-format on
    ;

// Keys and terms are numbered in one byte, and a script call should hold Redis up only briefly.
constexpr std::size_t most_keys = 200;
constexpr std::size_t most_repeats = 250;
constexpr std::uint64_t booked = 254;
constexpr std::uint64_t unreadable = 255;

std::string_view decide_sha1() {
  static const std::string hex = [] {
    std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
    SHA1(reinterpret_cast<const unsigned char*>(decide_source.data()), decide_source.size(),
         digest.data());
    std::string text;
    boost::algorithm::hex_lower(digest, std::back_inserter(text));
    return text;
  }();
  return hex;
}

template <class Value>
std::string_view bytes_of(std::span<const Value> values) {
  return {values.empty() ? "" : reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// Claims on one key must fit together, so the first of them stands for all.
std::size_t first_twin(const call& wanted, std::size_t index) {
  const auto twin = std::ranges::find(wanted.targets, wanted.targets[index].key, &target::key);
  return static_cast<std::size_t>(twin - wanted.targets.begin());
}

std::uint64_t joint_cost(const call& wanted, std::size_t index) {
  if (wanted.claims.size() == 1) return wanted.claims.front().cost;
  // Two limiters of one name share their states, so it is the key in Redis that tells.
  return dripgate::detail::joint_cost(wanted.claims, [&](const claim& other) {
    const auto position = static_cast<std::size_t>(&other - wanted.claims.data());
    return wanted.targets[position].key == wanted.targets[index].key;
  });
}

/// The claims that the script hears of.
few<std::size_t> sent_claims(const call& wanted) {
  few<std::size_t> sent;
  for (std::size_t i = 0; i < wanted.claims.size(); ++i) {
    if (wanted.targets[i].has_state() && first_twin(wanted, i) == i) sent.push_back(i);
  }
  return sent;
}

/// With a cost that can never fit, nothing may be charged.
verb sent_verb(const call& wanted) {
  for (std::size_t i = 0; wanted.charges() && i < wanted.claims.size(); ++i) {
    if (joint_cost(wanted, i) > wanted.targets[i].policy.largest_cost()) return verb::peek;
  }
  return wanted.action;
}

std::array<double, 2> split(wide value, std::uint64_t radix) {
  constexpr wide largest_exact = wide{1} << 53;
  return {static_cast<double>(low_half(std::min(value / radix, largest_exact))),
          static_cast<double>(low_half(value % radix))};
}

std::array<double, 13> pack_terms(const call& wanted, std::size_t index) {
  const any_policy& policy = wanted.targets[index].policy;
  const bool settles = wanted.action == verb::settle;
  const std::uint64_t count = policy.count();
  const std::uint64_t size = policy.largest_cost();
  const std::uint64_t period = ticks(policy.period());
  const std::uint64_t asked = joint_cost(wanted, index);
  const std::uint64_t cost = settles || asked <= size ? asked : 0;
  const std::uint64_t moved =
      settles ? std::max(cost, wanted.actual) - std::min(cost, wanted.actual) : cost;
  // For a booking it is the longest wait, since the caller's clock is not the store's.
  const instant stated = wanted.claims[index].charged_at;
  std::uint64_t at = settles ? ticks(stated) : 0;
  if (wanted.action == verb::book)
    at = dripgate::detail::excess(ticks(stated), ticks(wanted.started));

  const auto [period_us, period_ns] = split(period, 1000);
  const auto [price, price_ticks] = split(times(moved, period), count * 1000);
  const auto [spare, spare_ticks] = split(times(size - std::min(cost, size), period), count * 1000);
  const auto [at_us, at_ns] = split(at, 1000);
  return {static_cast<double>(policy.kind_index() + 1),
          static_cast<double>(count),
          period_us,
          period_ns,
          static_cast<double>(cost),
          price,
          price_ticks,
          spare,
          spare_ticks,
          settles ? static_cast<double>(wanted.actual) : -1,
          at_us,
          at_ns,
          split(at, period)[0]};
}

/// Little-endian unsigned numbers. Past the end it reads zeros, and remembers.
class reply_reader {
 public:
  explicit reply_reader(std::string_view bytes) : rest_{bytes} {}

  std::uint64_t number(std::size_t bytes = 7) {
    std::uint64_t value = 0;
    overran_ = overran_ || rest_.size() < bytes;
    rest_.remove_prefix(rest_.copy(reinterpret_cast<char*>(&value), bytes));
    return value;
  }

  instant time() {
    const microseconds whole{number()};
    return instant{whole + nanoseconds{number(2)}};
  }

  bool overran() const { return overran_; }

 private:
  std::string_view rest_;
  bool overran_ = false;
};

token_bucket::state read_state(reply_reader& in, const token_bucket& policy) {
  const wide whole = times(in.number(), policy.count() * 1000);
  return {whole + in.number()};
}

sliding_window::state read_state(reply_reader& in, const dripgate::detail::window_quota& policy) {
  const instant start{policy.period() * static_cast<std::int64_t>(in.number())};
  return {start, in.number(), in.number()};
}

fixed_window::state read_state(reply_reader& in, const fixed_window& policy) {
  const sliding_window::state both =
      read_state(in, static_cast<const dripgate::detail::window_quota&>(policy));
  return {both.start, both.current};
}

/// Two entries decide as the whole log would: up to the call that must leave, and the rest.
sliding_log::state read_state(reply_reader& in, const sliding_log& policy) {
  sliding_log::state log;
  for (int entry = 0; entry < 2; ++entry) {
    const std::uint64_t cost = in.number();
    const instant time = in.time();
    if (cost > 0) log.append(time, cost, policy.period());
  }
  return log;
}

/// An admission also tells when an equal call would fit, which spares a waiter the asking.
template <pure_policy Policy>
decision replay_claim(const Policy& policy, typename Policy::state& state, instant now,
                      claim& wanted, intent purpose) {
  const decision answer = dripgate::detail::answer_claim(policy, state, now, 0, wanted, purpose);
  if (!answer || purpose != intent::acquire) return answer;
  return answer.followed_by(policy.check(state, now, wanted.cost));
}

/// An admission tells how long it is until the booked instant.
template <pure_policy Policy>
decision replay_booking(const Policy& policy, typename Policy::state& state, instant now,
                        claim& wanted, bool is_booked) {
  const decision before = policy.check(state, now, wanted.cost);
  const instant turn = is_booked ? now + before.retry_after() : now;
  return dripgate::detail::answer_claim(policy, state, turn, 0, wanted, intent::acquire)
      .followed_by(before);
}

/// Runs the claim at `index` of each of the equal `calls` through its policy, as the script did.
std::error_code replay(reply_reader& in, instant now, std::span<call* const> calls,
                       std::size_t index, intent purpose) {
  const std::uint64_t fitting = in.number(1);
  if (fitting == unreadable) return errc::store_state_unreadable;
  return calls.front()->targets[index].policy.visit([&](const auto& policy) -> std::error_code {
    auto state = read_state(in, policy);
    std::uint64_t admitted = 0;
    for (call* const each : calls) {
      claim joint = each->claims[index];
      joint.cost = joint_cost(*each, index);
      const decision answer = each->action == verb::book
                                  ? replay_booking(policy, state, now, joint, fitting == booked)
                                  : replay_claim(policy, state, now, joint, purpose);
      each->answers[index] = answer;
      each->claims[index].charged_at = joint.charged_at;
      admitted += answer || answer.never() ? 1U : 0U;  // the latter was sent as a cost of zero
    }
    if (in.overran()) return errc::store_failed;
    // Only a state that this script could not have written makes the two disagree.
    const bool agrees =
        admitted == fitting || fitting == booked || calls.front()->action == verb::settle;
    return agrees ? std::error_code{} : errc::store_state_unreadable;
  });
}

std::error_code read_operation(reply_reader& in, instant now, std::span<call* const> calls) {
  call& first = *calls.front();
  if (first.action == verb::reset) return {};
  const few<std::size_t> sent = sent_claims(first);
  const auto pass = [&](reply_reader& from, intent purpose) {
    std::error_code error;
    for (const std::size_t index : sent) {
      if (const std::error_code fault = replay(from, now, calls, index, purpose)) error = fault;
    }
    return error;
  };

  bool charged = first.charges() && sent_verb(first) != verb::peek;
  if (charged && sent.size() > 1) {
    reply_reader ahead = in;
    charged = !pass(ahead, intent::peek) && std::ranges::all_of(sent, [&](std::size_t index) {
      return static_cast<bool>(first.answers[index]);
    });
  }
  const std::error_code error = pass(in, charged ? intent::acquire : intent::peek);
  for (std::size_t i = 0; i < first.claims.size(); ++i) {
    if (!first.targets[i].has_state()) continue;
    first.answers[i] = first.answers[first_twin(first, i)];
    first.claims[i].charged_at = first.claims[first_twin(first, i)].charged_at;
  }
  return error;
}

}  // namespace

bool batch::add(const call_ptr& wanted) {
  const few<std::size_t> sent = sent_claims(*wanted);
  if (std::max(keys_.size(), terms_.size()) + sent.size() > most_keys ||
      operations_.size() == most_keys || (time_ && *time_ != wanted->started)) {
    return false;
  }
  calls_.push_back(wanted);
  const auto action = static_cast<char>(sent_verb(*wanted));
  std::string encoded{action, 1, static_cast<char>(sent.size())};
  for (const std::size_t index : sent) {
    const target& each = wanted->targets[index];
    const std::uint8_t terms = number_of(pack_terms(*wanted, index));
    if (wanted->claims.size() == 1 && merge(*wanted, terms)) return true;
    const auto [entry, is_new] = key_entries_.try_emplace(each.key);
    if (is_new) {
      keys_.push_back(each.key);
      kinds_ += static_cast<char>(each.policy.kind_index() + 1);
      entry->second.number = static_cast<std::uint8_t>(keys_.size());
    }
    entry->second.last_operation = operations_.size();
    encoded += {static_cast<char>(entry->second.number), static_cast<char>(terms)};
  }
  operations_.push_back({encoded_.size(), {calls_.size() - 1}});
  encoded_ += encoded;
  return true;
}

/// Only into the key's last operation, so that calls on one key keep their order.
bool batch::merge(const call& wanted, std::uint8_t terms) {
  const auto entry = key_entries_.find(wanted.targets.front().key);
  if (entry == key_entries_.end() || sent_verb(wanted) != verb::acquire) return false;
  operation& last = operations_[entry->second.last_operation];
  const call& earlier = *calls_[last.calls.front()];
  const bool is_equal = earlier.claims.size() == 1 && sent_verb(earlier) == verb::acquire &&
                        static_cast<std::uint8_t>(encoded_[last.offset + 4]) == terms;
  if (!is_equal || last.calls.size() == most_repeats) return false;
  last.calls.push_back(calls_.size() - 1);
  encoded_[last.offset + 1] = static_cast<char>(last.calls.size());
  return true;
}

std::uint8_t batch::number_of(const packed_terms& terms) {
  auto known = std::ranges::find(terms_, terms);
  if (known == terms_.end()) known = terms_.insert(known, terms);
  return static_cast<std::uint8_t>(known - terms_.begin() + 1);
}

std::string batch::to_command(bool with_source) const {
  const std::string key_count = std::to_string(keys_.size());
  const std::array time = split(ticks(time_.value_or(instant{})), 1000);
  std::vector<std::string_view> words;
  words.reserve(keys_.size() + 7);
  words = {with_source ? "EVAL" : "EVALSHA", with_source ? decide_source : decide_sha1(),
           key_count};
  words.insert(words.end(), keys_.begin(), keys_.end());
  words.insert(words.end(), {encoded_, bytes_of<packed_terms>(terms_), kinds_});
  if (time_) words.push_back(bytes_of<double>(time));
  return command(words);
}

std::vector<std::error_code> batch::read_reply(std::string_view reply) const {
  std::vector<std::error_code> errors(calls_.size());
  reply_reader in{reply};
  const instant now = in.time();
  for (const operation& each : operations_) {
    few<call*> equal;
    for (const std::size_t index : each.calls) equal.push_back(calls_[index].get());
    const std::error_code error = read_operation(in, now, span_of(equal));
    for (const std::size_t index : each.calls) errors[index] = error;
  }
  return errors;
}

}  // namespace dripgate::redis::detail
