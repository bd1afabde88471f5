#include "redis/limits/script.hpp"

#include <openssl/sha.h>

#include <algorithm>
#include <bit>

#include <boost/algorithm/hex.hpp>

#include "redis/limits/replay.hpp"
#include "redis/limits/shared_limit.hpp"
#include "redis/transport/reply.hpp"

namespace dripgate::redis::detail {
namespace {

using dripgate::detail::low_half;
using dripgate::detail::ticks;
using dripgate::detail::times;
using dripgate::detail::wide;

static_assert(std::endian::native == std::endian::little, "the script's doubles are little-endian");

constexpr std::string_view decide_source =
#include "redis/limits/script.lua.inc"
    ;

// Terms are numbered in one byte, and a script call should hold Redis up only briefly.
constexpr std::size_t most_states = 200;
constexpr std::size_t most_repeats = 250;

constexpr char must_be_a_string = 1;
constexpr char begins_a_slot = 2;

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

std::array<double, 2> split(wide value, std::uint64_t radix) {
  constexpr wide largest_exact = wide{1} << 53;
  return {static_cast<double>(low_half(std::min(value / radix, largest_exact))),
          static_cast<double>(low_half(value % radix))};
}

constexpr std::array rate_kinds{token_bucket::name, sliding_log::name, fixed_window::name,
                                sliding_window::name, calendar_quota::name};

bool sends_all_kinds(const call& wanted, const target& of) {
  return of.limit->mixes_kinds() && wanted.keys == scope::all_keys;
}

/// The name of the same key's state of another kind, or of its notes.
std::string_view sibling_of(std::string_view key, std::string_view kind,
                            std::pmr::memory_resource& memory) {
  const std::size_t end = key.rfind(':');
  const std::size_t start = key.rfind(':', end - 1) + 1;
  const std::size_t size = key.size() - (end - start) + kind.size();
  char* const name = static_cast<char*>(memory.allocate(size, 1));
  key.copy(name, start);
  kind.copy(name + start, kind.size());
  key.copy(name + start + kind.size(), key.size() - end, end);
  return {name, size};
}

/// How many keys after a claim's own the script finds its notes.
double distance_to_notes(const call& wanted, const target& of) {
  if (wanted.keys == scope::notes_only) return 0;
  return sends_all_kinds(wanted, of) ? static_cast<double>(rate_kinds.size() - of.key_kind) : 1;
}

struct amounts {
  std::uint64_t cost = 0;
  std::optional<std::uint64_t> actual;
  std::uint64_t priced = 0;  // what a bucket moves by
};

amounts amounts_of(const call& wanted, std::size_t index) {
  const std::uint64_t asked = joint_cost(wanted, index);
  switch (wanted.action) {
    case verb::settle:
      return {asked, wanted.actual,
              std::max(asked, wanted.actual) - std::min(asked, wanted.actual)};
    case verb::charge:
      return {0, asked, asked};
    case verb::lower:
    case verb::up_to:
      return {1, std::min<std::uint64_t>(asked, std::uint64_t{1} << 52), 1};
    default:
      const std::uint64_t cost = asked <= wanted.targets[index].policy.largest_cost() ? asked : 0;
      return {cost, std::nullopt, cost};
  }
}

/// The order is that of batch.lua.
batch::packed_terms pack_terms(const call& wanted, std::size_t index) {
  const target& of = wanted.targets[index];
  const claim& asked = wanted.claims[index];
  const bool has_state =
      (of.has_state() || wanted.action == verb::reset) && wanted.keys != scope::notes_only;
  const std::uint64_t count = std::max<std::uint64_t>(of.policy.count(), 1);
  const std::uint64_t size = of.policy.largest_cost();
  const std::uint64_t period = std::max<std::uint64_t>(ticks(of.policy.period()), 1);
  const auto [cost, actual, priced] = amounts_of(wanted, index);

  std::array price = split(times(priced, period), count * 1000);
  std::array spare = split(times(size - std::min(cost, size), period), count * 1000);
  if (has_state && of.policy.counts_places()) {
    const place_book::account own = of.limit->places().account_of(asked.key);
    price = {static_cast<double>(own.holder), static_cast<double>(own.heard)};
    spare = {static_cast<double>(own.held), static_cast<double>(asked.priority)};
  }
  // The store notes a lease whose rest may come back.
  const bool is_noted_lease = wanted.is_renewal() && gives_back(of.policy);
  // An end is sent as a span, since the caller's clock is not the store's.
  const bool has_span = is_noted_lease || wanted.action == verb::book ||
                        wanted.action == verb::ban || wanted.action == verb::hold;
  std::uint64_t at = wanted.action == verb::settle ? ticks(asked.charged_at) : 0;
  if (has_span) at = dripgate::detail::excess(ticks(asked.charged_at), ticks(wanted.started));
  const int flags = (of.limit->reads_as_brought() ? 1 : 0) +
                    (has_state && sends_all_kinds(wanted, of) ? 2 : 0) +
                    (asked.waits && of.policy.counts_places() ? 4 : 0) + (is_noted_lease ? 8 : 0);

  const auto [period_us, period_ns] = split(period, 1000);
  const auto [at_us, at_ns] = split(at, 1000);
  return {has_state ? static_cast<double>(of.policy.kind_index() + 1) : 0,
          static_cast<double>(count),
          period_us,
          period_ns,
          static_cast<double>(cost),
          price[0],
          price[1],
          spare[0],
          spare[1],
          actual ? static_cast<double>(*actual) : -1,
          at_us,
          at_ns,
          actual || has_span ? split(at, period)[0] : -1,
          static_cast<double>(size),
          distance_to_notes(wanted, of),
          static_cast<double>(flags)};
}

}  // namespace

bool batch::add(const call_ptr& wanted, route to) {
  const few<std::size_t> sent = sent_claims(*wanted);
  if (std::max(states_, terms_.size()) + sent.size() > most_states ||
      operations_.size() == most_states || (time_ && *time_ != wanted->started) ||
      lays_out_otherwise(*wanted)) {
    return false;
  }
  if (calls_.empty()) first_route_ = last_route_ = to;
  const std::size_t keys_before = keys_.size();
  calls_.push_back(wanted);
  const auto action = static_cast<char>(sent_verb(*wanted));
  std::string encoded{action, static_cast<char>(wanted->times()), static_cast<char>(sent.size())};
  for (const std::size_t index : sent) {
    const std::uint8_t terms = number_of(pack_terms(*wanted, index));
    if (wanted->claims.size() == 1 && merge(*wanted, terms)) return true;
    key_entry& entry = entry_for(*wanted, wanted->targets[index]);
    entry.last_operation = operations_.size();
    encoded += {static_cast<char>(entry.number % 256), static_cast<char>(entry.number / 256),
                static_cast<char>(terms)};
  }
  operations_.push_back({encoded_.size(), {calls_.size() - 1}});
  encoded_ += encoded;
  if (std::exchange(last_route_, to) != to) key_marks_[keys_before] |= begins_a_slot;
  if (!has_several_slots()) declared_keys_ = keys_.size();
  return true;
}

/// Two limiters of one name may differ in `mixes_kinds`, and a key must not be sent twice.
bool batch::lays_out_otherwise(const call& wanted) const {
  return std::ranges::any_of(wanted.targets, [&](const target& each) {
    const bool mixes = sends_all_kinds(wanted, each);
    const auto& others = mixes ? plain_limits_ : mixing_limits_;
    return std::ranges::any_of(
        others, [&](const shared_limit* other) { return other->name() == each.limit->name(); });
  });
}

batch::key_entry& batch::entry_for(const call& wanted, const target& of) {
  const bool mixes = sends_all_kinds(wanted, of);
  auto& limits = mixes ? mixing_limits_ : plain_limits_;
  if (limits.empty() || limits.back() != of.limit.get()) limits.push_back(of.limit.get());
  const auto [found, is_new] = key_entries_.try_emplace(of.key);
  if (!is_new) return found->second;

  ++states_;
  const auto add_key = [this](std::string_view name, bool is_string) {
    keys_.push_back(name);
    key_marks_ += is_string ? must_be_a_string : '\0';
    return keys_.size();
  };
  const auto add_sibling = [&](std::string_view kind, bool is_string) {
    return add_key(sibling_of(of.key, kind, siblings_), is_string);
  };
  if (mixes) {
    for (const std::string_view kind : rate_kinds) {
      const std::size_t number = add_sibling(kind, kind != sliding_log::name);
      key_entries_[keys_.back()].number = number;
    }
  } else if (wanted.keys != scope::notes_only) {
    found->second.number =
        add_key(of.key, of.key_kind != dripgate::detail::index_of_kind<sliding_log>);
  } else {
    found->second.number = keys_.size() + 1;
  }
  if (wanted.keys != scope::state_only) add_sibling("notes", false);
  return mixes ? key_entries_.at(of.key) : found->second;
}

/// Only into the key's last operation, so that calls on one key keep their order.
bool batch::merge(const call& wanted, std::uint8_t terms) {
  const auto entry = key_entries_.find(wanted.targets.front().key);
  if (entry == key_entries_.end() || sent_verb(wanted) != verb::acquire || wanted.is_renewal() ||
      wanted.targets.front().limit->mixes_kinds()) {
    return false;
  }
  operation& last = operations_[entry->second.last_operation];
  const call& earlier = *calls_[last.calls.front()];
  const bool is_equal = earlier.claims.size() == 1 && sent_verb(earlier) == verb::acquire &&
                        !earlier.is_renewal() &&
                        static_cast<std::uint8_t>(encoded_[last.offset + 5]) == terms;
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
  const std::string key_count = std::to_string(declared_keys_);
  const std::array time = split(ticks(time_.value_or(instant{})), 1000);
  std::vector<std::string_view> words;
  words.reserve(keys_.size() + 7);
  words = {with_source ? "EVAL" : "EVALSHA", with_source ? decide_source : decide_sha1(),
           key_count};
  const std::span all_keys{keys_};
  std::ranges::copy(all_keys.first(declared_keys_), std::back_inserter(words));
  words.insert(words.end(), {encoded_, bytes_of<packed_terms>(terms_), key_marks_});
  std::ranges::copy(all_keys.subspan(declared_keys_), std::back_inserter(words));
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
    const std::error_code error = replay(in, now, span_of(equal));
    for (const std::size_t index : each.calls) errors[index] = error;
  }
  return errors;
}

}  // namespace dripgate::redis::detail
