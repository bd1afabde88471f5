// Turns what a caller wrote into claims, and rejects what would not limit as the caller meant.
#include <algorithm>
#include <stdexcept>
#include <string>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/demand.hpp>
#include <dripgate/detail/key_hasher.hpp>

namespace dripgate {
namespace {

using gates = std::span<gate* const>;

[[noreturn, gnu::noinline]] void reject(std::string_view reason) {
  throw std::invalid_argument{std::string{reason}};
}

/// "{1, 1, 300}"
std::string cost_list(std::size_t limits, std::uint64_t others, std::uint64_t last) {
  std::string text = "{";
  for (std::size_t i = 1; i < limits; ++i) text += std::to_string(others) + ", ";
  return text + std::to_string(last) + '}';
}

[[noreturn]] void reject_costs(std::uint64_t last_cost, std::size_t limits, bool has_key) {
  const auto spelled = [&](std::uint64_t others) {
    const std::string list =
        limits == 1 ? std::to_string(last_cost) : cost_list(limits, others, last_cost);
    return has_key ? "{key, " + list + '}' : list;
  };
  if (limits == 1) reject("this throttle has one limit, so give one cost, as in " + spelled(1));
  reject("this throttle has " + std::to_string(limits) +
         " limits, so give a cost for each: " + spelled(1) +
         (last_cost == 1 ? "" : ", or " + spelled(last_cost) + " if they count the same thing"));
}

void check_key(gates limits, bool has_key, bool is_fair) {
  const auto any_is = [&](key_use use) { return std::ranges::count(limits, use, &gate::keys) > 0; };
  if (!has_key && any_is(key_use::required)) {
    reject(
        "a keyed_limiter needs a key, and a bare number is a cost: write \"alice\", "
        "dripgate::key{42} or {dripgate::key{42}, cost}");
  }
  if (has_key && !is_fair && !any_is(key_use::required) && !any_is(key_use::optional)) {
    reject(
        "no limit of this throttle has keys, so all keys would share it: make the throttle from a "
        "keyed_limiter, or leave the key out");
  }
}

/// A throttle's own limits hold for every call, also for one that names others.
void add_unclaimed(gates limits, detail::claim_list& claims) {
  const auto costs_one = [](const claim& each) { return each.cost == 1; };
  for (std::size_t i = 0; i < limits.size(); ++i) {
    if (std::ranges::count(claims, limits[i], &claim::limit) > 0) continue;
    if (limits[i]->keys() == key_use::required || !std::ranges::all_of(claims, costs_one)) {
      reject("the throttle's limit at index " + std::to_string(i) +
             " holds too, and these claims do not tell its key or cost: add a claim on it, or "
             "write {key, " +
             cost_list(limits.size(), 1, 1) + "} with a cost for each limit");
    }
    claims.push_back(limits[i]->claim(""));
  }
}

}  // namespace

demand demand::with_priority(int priority) const {
  if (priority < -100 || priority > 100) reject("a priority must be from -100 to 100");
  demand changed = *this;
  changed.priority_ = static_cast<std::int8_t>(priority);
  return changed;
}

demand demand::with_weight(units weight) const {
  if (weight == 0 || weight > 1'000'000) reject("a weight must be from 1 to 1,000,000");
  demand changed = *this;
  changed.weight_ = static_cast<std::uint32_t>(weight);
  return changed;
}

void demand::resolve(gates limits, bool is_fair, detail::request& resolved) const {
  detail::claim_list& into = resolved.claims;
  if (claims_) {
    into = *claims_;
    add_unclaimed(limits, into);
  } else {
    if (limits.empty()) reject("this throttle has no limit of its own: pass claims on limiters");
    check_key(limits, key_.has_value(), is_fair);
    // Limits often count different things, such as requests and tokens, so only a cost of 1 is
    // sure to be meant for each of them.
    if (costs_.size() != limits.size() && (costs_.size() != 1 || costs_.front() != 1)) {
      reject_costs(costs_.empty() ? 1 : costs_.back(), limits.size(), key_.has_value());
    }
    const key_view chosen = key_ ? key_view{*key_} : "";
    for (std::size_t i = 0; i < limits.size(); ++i) {
      into.push_back(limits[i]->claim(chosen, costs_[costs_.size() == 1 ? 0 : i]));
    }
  }
  // Throws before anything queues, for claims that nothing could decide together.
  if (claims_ || into.size() > 1) check_claims(detail::span_of(into));

  if (weight_ != 1 && !is_fair) {
    reject("a weight counts only in a fair order: make the throttle with {.fair = true}");
  }
  resolved.weight = weight_;
  if (is_fair && key_ &&
      std::ranges::none_of(into, [](const claim& each) { return each.has_key; })) {
    static const detail::key_hasher hash;
    resolved.flow = key_view{*key_}.visit(hash);
  }
  for (claim& each : into) each.priority = priority_;
}

}  // namespace dripgate
