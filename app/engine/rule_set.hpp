// One version of the rules, at work. A reload makes another. Safe from any thread.
#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include <dripgate/http/keys.hpp>

#include "engine/rule.hpp"

namespace dripgate::app {

class rule_set {
 public:
  /// Shares limiters and counts with `previous`, which may be null, but changes nothing of it.
  rule_set(rule_set_settings settings, const engine_options& options, const rule_set* previous);
  rule_set(const rule_set&) = delete;
  rule_set& operator=(const rule_set&) = delete;
  ~rule_set() = default;

  /// What gives the shared limiters their new policies, and keeps what was used under `previous`.
  handover prepare_handover(const rule_set& previous) const;

  const std::vector<rule>& rules() const { return rules_; }
  const http::by_address& addresses() const { return addresses_; }
  bool exempts(std::string_view target) const;

  /// Visits, in the file's order, the rules whose path may cover `path`.
  template <class Visit>
  void for_each_candidate(const plain_path& path, const Visit& visit) const {
    if (path.is_doubtful()) {
      for (const rule& each : rules_) visit(each);
    } else {
      for (const rule* const each : candidates_for(path.text())) visit(*each);
    }
  }

 private:
  void index_by_path();
  const rule* find(std::string_view name) const;
  const std::vector<const rule*>& candidates_for(std::string_view path) const;

  rule_set_settings settings_;
  http::by_address addresses_;
  std::vector<rule> rules_;  // which point into `settings_`

  std::unordered_map<std::string_view, const rule*> by_name_;

  // For each rule's path, and for the root: the rules at that path or above it.
  std::unordered_map<std::string_view, std::vector<const rule*>> by_path_{{"", {}}};
  std::size_t longest_path_ = 0;
};

}  // namespace dripgate::app
