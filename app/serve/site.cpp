#include "serve/site.hpp"

#include <algorithm>
#include <set>

#include "usage_error.hpp"

namespace dripgate::app {

site::site(settings config, redis::store* store, const site* previous)
    : config_{std::move(config)},
      version_{previous == nullptr ? 0 : previous->version_ + 1},
      upstream_{config_.upstream.value_or(upstream_settings{})},
      addresses_{config_.trusted_proxies, config_.ipv6_prefix} {
  if (upstream_.tls) {
    upstream_tls_ = blaming("upstream_ca", [this] { return make_tls_client(config_.upstream_ca); });
  }
  const auto predecessor = [&](const rule_settings& spec) {
    return previous == nullptr ? nullptr : previous->find(spec.name);
  };
  for (const rule_settings& spec : config_.rules)
    rules_.emplace_back(spec, config_, store, predecessor(spec));
  std::set<std::string_view> paths;
  for (const rule& each : rules_) {
    paths.insert(each.scope().path());
    by_name_.emplace(each.spec().name, &each);
    longest_path_ = std::max(longest_path_, each.scope().path().size());
  }
  for (const rule& each : rules_) {
    const std::string& own = each.scope().path();
    for (auto below = paths.lower_bound(own); below != paths.end() && below->starts_with(own);
         ++below) {
      by_path_[*below].push_back(&each);
    }
  }
  for (const rule& each : rules_) {
    if (const rule* const old = predecessor(each.spec())) each.take_over(*old);
  }
}

const std::vector<const rule*>& site::candidates_for(std::string_view path) const {
  for (path = path.substr(0, longest_path_);; path = path.substr(0, path.find_last_of("/."))) {
    if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
  }
}

const rule* site::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

}  // namespace dripgate::app
