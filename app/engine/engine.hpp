// Rules, tiers, waits and dry runs, for every front. It has no socket and reads no file.
// A front gives each of its threads a `desk`, and each call an `admission`. Safe from any thread.
#pragma once

#include <memory>

#include <dripgate/throttle.hpp>

#include "engine/published.hpp"
#include "engine/rule_set.hpp"

namespace dripgate::app {

class engine {
 public:
  engine(rule_set_settings settings, engine_options options);

  const published<rule_set>& rules() const { return rules_; }
  clock_ref clock() const { return options_.clock; }

  /// Calls that come later meet the new rules, and what was used stays used. If it throws, nothing
  /// has changed. Call it from one thread at a time, and then `catch_up` on each desk.
  void reload(rule_set_settings next);

  /// Fails those that wait, and any that would, with `errc::closed`.
  void end_waits();

  throttle& waits() { return waits_; }

  /// Apart, so that a dry rule can take no place from a real one.
  throttle& dry_waits() { return dry_waits_; }

 private:
  engine_options options_;
  published<rule_set> rules_;
  throttle waits_;
  throttle dry_waits_;
};

}  // namespace dripgate::app
