#include <dripgate/limiter_set.hpp>

#include <stdexcept>

namespace dripgate {
namespace {

std::vector<std::unique_ptr<gate>> local_limits(const std::vector<any_policy>& policies,
                                                keyed_options options, clock_ref clock) {
  std::vector<std::unique_ptr<gate>> limits;
  limits.reserve(policies.size());
  for (const any_policy& each : policies) {
    limits.push_back(std::make_unique<keyed_limiter<>>(each, options, clock));
  }
  return limits;
}

}  // namespace

limiter_set::limiter_set(const std::vector<any_policy>& policies, keyed_options options,
                         clock_ref clock)
    : limiter_set{local_limits(policies, options, clock)} {}

limiter_set::limiter_set(std::vector<std::unique_ptr<gate>> limits) : limits_{std::move(limits)} {
  if (limits_.empty()) throw std::invalid_argument{"a limiter_set needs at least one policy"};
}

std::vector<claim> limiter_set::claims(key_view key, units cost) & {
  std::vector<claim> all;
  all.reserve(limits_.size());
  for (const auto& each : limits_)
    all.push_back(each->claim(key, each->counts_places() ? units{1} : cost));
  return all;
}

}  // namespace dripgate
