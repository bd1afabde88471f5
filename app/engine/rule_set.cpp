#include "engine/rule_set.hpp"

#include <algorithm>
#include <set>

namespace dripgate::app {

rule_set::rule_set(rule_set_settings settings, const engine_options& options,
                   const rule_set* previous)
    : settings_{std::move(settings)}, addresses_{settings_.trusted_proxies, settings_.ipv6_prefix} {
  for (const rule_settings& spec : settings_.rules) {
    rules_.emplace_back(spec, settings_.wait, options,
                        previous ? previous->find(spec.name) : nullptr);
  }
  for (const rule& each : rules_) by_name_.emplace(each.spec().name, &each);
  index_by_path();
}

handover rule_set::prepare_handover(const rule_set& previous) const {
  handover steps;
  for (const rule& each : rules_) {
    if (previous.find(each.spec().name) != nullptr) each.prepare_handover(steps);
  }
  return steps;
}

bool rule_set::exempts(std::string_view target) const {
  return std::ranges::any_of(settings_.exempt_paths,
                             [&](const std::string& each) { return is_exempt(target, each); });
}

void rule_set::index_by_path() {
  std::set<std::string_view> paths;
  for (const rule& each : rules_) {
    paths.insert(each.scope().path());
    longest_path_ = std::max(longest_path_, each.scope().path().size());
  }
  for (const rule& each : rules_) {
    const std::string& own = each.scope().path();
    for (auto below = paths.lower_bound(own); below != paths.end() && below->starts_with(own);
         ++below) {
      by_path_[*below].push_back(&each);
    }
  }
}

const std::vector<const rule*>& rule_set::candidates_for(std::string_view path) const {
  for (path = path.substr(0, longest_path_);; path = path.substr(0, path.find_last_of("/."))) {
    if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
  }
}

const rule* rule_set::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

}  // namespace dripgate::app
