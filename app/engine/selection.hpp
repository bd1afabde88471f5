// The rules that one call matches, and its claims on them. Reusing one saves its allocations.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/attributes.hpp"
#include "engine/rule_set.hpp"

namespace dripgate::app {

struct selection {
  struct match {
    const rule* of;
    std::string_view name;  // of the rule, or of its tier
  };

  struct dry_match {
    const rule* of;
    claim wanted;  // empty if the rule would find the call malformed
  };

  void choose(const std::shared_ptr<const rule_set>& from, const attributes& call);

  /// Whether a waiter could go from one to the other and keep its place.
  bool waits_alike(const selection& other) const;

  std::shared_ptr<const rule_set> rules;  // which the matches point into
  http::address client;
  std::vector<match> matches;
  std::vector<claim> claims;  // one for each match
  std::vector<dry_match> dry_matches;
  std::string objection;  // why the call is malformed, if it is
  bool may_wait = false;
  bool counts_by_address = false;

 private:
  void add(const rule& matched, const attributes& call);

  plain_path path_;
};

}  // namespace dripgate::app
