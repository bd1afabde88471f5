// Policies and durations as people type them. docs/policies.md lists the forms.
// Threads: safe from any thread.
#pragma once

#include <chrono>
#include <vector>

#include <dripgate/arguments.hpp>
#include <dripgate/policy/any_policy.hpp>

namespace dripgate {

/// Reads text such as "10/s burst 20" or "100 per 5 minutes sliding-log". Throws
/// std::invalid_argument, with a message that shows the fix, if it is wrong or ambiguous.
any_policy parse_policy(text_view text);

/// Reads up to 100 policies joined by `;`, such as "10/s burst 20; 10000/month calendar".
/// Throws like `parse_policy`.
std::vector<any_policy> parse_policies(text_view text);

/// Reads text such as "2s" or "1.5 minutes", of at most 366 days. Throws like `parse_policy`.
std::chrono::nanoseconds parse_duration(text_view text);

}  // namespace dripgate
