// Turns what a caller wrote into claims, and rejects what would not limit as the caller meant.
#include <algorithm>
#include <stdexcept>
#include <string>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/throttle/arguments.hpp>

namespace dripgate {
namespace {

using gates = std::span<gate* const>;

[[noreturn]] void reject(const std::string& reason) { throw std::invalid_argument{reason}; }

/// "{1, 1, 300}"
std::string cost_list(std::size_t limits, std::uint64_t others, std::uint64_t last) {
  std::string text = "{";
  for (std::size_t i = 1; i < limits; ++i) text += std::to_string(others) + ", ";
  return text + std::to_string(last) + '}';
}

/// Limits often count different things, such as requests and tokens, so only a cost of 1 is
/// sure to be meant for each of them.
void check_costs(std::span<const std::uint64_t> costs, std::size_t limits, bool has_key) {
  if (limits == 0) reject("this throttle has no limit of its own: pass claims, as limiter.claim()");
  if (costs.size() == limits || (costs.size() == 1 && costs.front() == 1)) return;
  const std::uint64_t cost = costs.empty() ? 1 : costs.back();
  const auto spelled = [&](std::uint64_t others) {
    const std::string list = limits == 1 ? std::to_string(cost) : cost_list(limits, others, cost);
    return has_key ? "{key, " + list + '}' : list;
  };
  if (limits == 1) reject("this throttle has one limit, so give one cost, as in " + spelled(1));
  reject("this throttle has " + std::to_string(limits) + " limits, so give a cost for each: " +
         spelled(1) + (cost == 1 ? "" : ", or " + spelled(cost) + " if they count the same thing"));
}

void check_key(gates limits, bool has_key) {
  const auto count = [&](key_use use) {
    return static_cast<std::size_t>(std::ranges::count(limits, use, &gate::keys));
  };
  if (!has_key && count(key_use::required) > 0) {
    reject(
        "a keyed_limiter needs a key, and a bare number is a cost: write \"alice\", "
        "dripgate::key{42} or {dripgate::key{42}, cost}");
  }
  if (has_key && count(key_use::ignored) == limits.size()) {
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
    claims.push_back(limits[i]->claim_for(""));
  }
}

}  // namespace

void demand::resolve(gates limits, detail::claim_list& into) const {
  if (claims_) {
    into = *claims_;
    add_unclaimed(limits, into);
  } else {
    if (!limits.empty()) check_key(limits, key_.has_value());
    check_costs({costs_.data(), costs_.size()}, limits.size(), key_.has_value());
    const key_view chosen = key_ ? key_view{*key_} : "";
    for (std::size_t i = 0; i < limits.size(); ++i) {
      into.push_back(limits[i]->claim_for(chosen, costs_[costs_.size() == 1 ? 0 : i]));
    }
  }
  // Throws before anything queues, for claims that nothing could decide together.
  if (claims_ || into.size() > 1) remote_gate_of(detail::span_of(into));
}

}  // namespace dripgate
