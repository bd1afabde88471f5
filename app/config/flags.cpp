#include "config/flags.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include <dripgate/http/verdict.hpp>

#include "config/config_file.hpp"
#include "config/keys.hpp"
#include "config/values.hpp"
#include "engine/matcher.hpp"
#include "usage_error.hpp"

namespace dripgate::app {
namespace {

std::string flag_name(std::string_view key) {
  std::string name = fmt::format("--{}", key);
  std::ranges::replace(name, '_', '-');
  return name;
}

void add_rule_from_flags(const serve_flags& flags, settings& config) {
  const bool is_gateway = config.upstream || !config.fixed.forward_auth.empty();
  if (!flags.limit && !config.rules.empty()) {
    if (flags.by) reject("--by goes with --limit; in a file, each rule has its own `by`");
    return;
  }
  if (!flags.limit && is_gateway) {
    reject("a gateway needs a limit: add --limit 100/min, or a [[rule]] to the configuration file");
  }
  rule_settings rule{.name = std::string{http::default_name}};
  rule.limit =
      while_reading("--limit", [&] { return read_request_limit(flags.limit.value_or("1/s")); });
  rule.by = while_reading("--by", [&] { return read_key_source(flags.by.value_or("global")); });
  if (std::ranges::count(config.rules, rule.name, &rule_settings::name) > 0) {
    reject("--limit adds a rule named {:?}, and the file has one too; rename that", rule.name);
  }
  config.rules.push_back(rule);
}

void check_spread_rules(const settings& config) {
  for (const rule_settings& rule : config.rules) {
    if (!rule.spread) continue;
    const matcher own{rule};
    for (const rule_settings& other : config.rules) {
      if (&other == &rule || rule.dry_run || other.dry_run || !own.overlaps(matcher{other}))
        continue;
      reject(
          "one request can match the rules {:?} and {:?}, so they must share a slot: remove "
          "`spread`",
          rule.name, other.name);
    }
  }
}

}  // namespace

std::string with_default(std::string_view help, std::string_view by_default) {
  if (by_default.empty()) return std::string{help};
  if (by_default == required) return fmt::format("{} Required.", help);
  return fmt::format("{} Default: {}.", help, by_default);
}

cli::flag flag_for(std::string_view key) {
  const config_key<settings>& about = top_key(key);
  return {.name = flag_name(key),
          .value_name = about.value_name,
          .help = with_default(about.help, about.by_default),
          .may_hold_a_secret = key == "store"};
}

std::map<std::string, std::string> overrides_in(const cli::arguments& given) {
  std::map<std::string, std::string> overrides;
  for (const config_key<settings>& key : top_keys()) {
    if (const auto text = given.text(flag_name(key.name))) overrides.emplace(key.name, *text);
  }
  return overrides;
}

settings load_settings(const serve_flags& flags) {
  settings config = flags.config_file ? read_config_file(*flags.config_file) : settings{};
  for (const auto& given : flags.overrides) {
    while_reading(flag_name(given.first), [&] { top_key(given.first).set(config, given.second); });
  }
  if (!flags.trusted_proxies.empty()) config.trusted_proxies.clear();
  for (const std::string& each : flags.trusted_proxies) {
    config.trusted_proxies.push_back(
        while_reading("--trusted-proxy", [&] { return http::network{each}; }));
  }
  if (config.upstream && !config.fixed.forward_auth.empty()) {
    reject("with forward-auth the other proxy reaches the service: remove the upstream");
  }
  for (const char* const key : {"store_prefix", "store_lease", "on_store_error"}) {
    if (flags.overrides.contains(key) && config.fixed.store.url.empty()) {
      spdlog::warn("{} does nothing without --store: the limits are not shared", flag_name(key));
    }
  }
  add_rule_from_flags(flags, config);
  check_spread_rules(config);
  return config;
}

}  // namespace dripgate::app
