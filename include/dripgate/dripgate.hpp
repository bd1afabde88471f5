// The core in one include. It needs only the standard library.
#pragma once

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/arguments.hpp>
#include <dripgate/clock.hpp>
#include <dripgate/decision.hpp>
#include <dripgate/error.hpp>
#include <dripgate/keyed_limiter.hpp>
#include <dripgate/limiter.hpp>
#include <dripgate/limiter_set.hpp>
#include <dripgate/policy/any_policy.hpp>
#include <dripgate/policy/parse_policy.hpp>
#include <dripgate/receipt.hpp>
#include <dripgate/sampler.hpp>
