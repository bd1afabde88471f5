#include <dripgate/dripgate.hpp>
#include <dripgate/http/verdict.hpp>

#include "target.hpp"

void fuzz(std::string_view input) {
  const dripgate::any_policy policy = dripgate::parse_policy(input);
  try {
    require(dripgate::parse_policy(to_string(policy)) == policy,
            "printed text means another policy");
  } catch (const std::invalid_argument&) {
    require(false, "printed text does not parse");
  }
  require(!describe(policy).empty(), "a policy has no description");

  dripgate::manual_clock clock;
  dripgate::limiter limit{policy, clock};
  const dripgate::receipt all = limit.try_reserve(policy.largest_cost());
  require(dripgate::http::verdict{all}.admitted(), "a new limiter is not rested");
  require(policy.is_unlimited() || !limit.try_reserve(), "a drained limiter admits");
}
