#include "config/config_file.hpp"

#include <set>

#include <dripgate/http/text.hpp>
#include <dripgate/policy/parse_policy.hpp>

#include "config/toml_table.hpp"
#include "read_file.hpp"

namespace dripgate::app {
namespace {

using text = std::string_view;

constexpr std::size_t most_rules = 10'000;
constexpr text below_a_header = " (top-level settings go above the first [table])";

void check_cost_fits(const toml_table& table, std::uint64_t cost, const any_policy& limit) {
  if (cost <= limit.largest_cost() || limit.count() == 0) return;
  reject(
      "{}: a cost of {} can never fit {}; add `burst {}` to a token bucket, or use a sliding-log "
      "of at least {}",
      table.place("limit"), cost, to_string(limit), cost, cost);
}

template <class Named>
void add_unique(std::vector<Named>& all, Named next, const toml_table& table,
                std::set<std::string>& names) {
  if (!names.insert(next.name).second) {
    reject("{}: the name {:?} is taken; choose another", table.place("name"), next.name);
  }
  all.push_back(std::move(next));
}

tier_settings read_tier(toml_table& table, std::set<redis::sha256_digest>& listed) {
  tier_settings tier;
  const auto add_key = [&](const redis::sha256_digest& digest) {
    if (!listed.insert(digest).second) reject("a key is listed twice in this rule; remove one");
    tier.keys.push_back(digest);
  };
  table.text("name", [&](text value) { tier.name = read_name(value); });
  table.text("limit", [&](text value) { tier.limit = read_request_limit(value); });
  table.texts("keys", [&](text value) { add_key(redis::sha256(http::trimmed(value))); });
  table.texts("keys_sha256", [&](text value) { add_key(read_sha256(value)); });
  table.finish({"name", "limit"});
  return tier;
}

rule_settings read_rule(toml_table& table) {
  rule_settings rule;
  table.text("name", [&](text value) { rule.name = read_name(value); });
  table.text("path", [&](text value) { rule.path = read_path(value); });
  table.texts("methods", [&](text value) { rule.methods.push_back(read_method(value)); });
  table.text("host", [&](text value) { rule.host = read_host(value); });
  table.text("by", [&](text value) { rule.by = read_key_source(value); });
  table.text("limit", [&](text value) { rule.limit = read_request_limit(value); });
  table.number("cost", rule.cost, 0, max_count);
  table.text("wait", [&](text value) { rule.wait = parse_duration(value); });
  table.texts("exempt", [&](text value) { rule.exempt.emplace_back(value); });
  table.flag("dry_run", rule.dry_run);
  table.flag("spread", rule.spread);
  std::set<redis::sha256_digest> listed;
  std::set<std::string> names;
  table.tables("tier", "rule.tier", [&](toml_table& inner) {
    add_unique(rule.tiers, read_tier(inner, listed), inner, names);
    check_cost_fits(inner, rule.cost, rule.tiers.back().limit);
  });
  table.finish({"name", "limit"}, below_a_header);
  check_cost_fits(table, rule.cost, rule.limit);
  if (!rule.tiers.empty() && rule.by.from != key_source::kind::header) {
    reject("{}: tiers list the values of a header, so the rule needs by = \"header:NAME\"",
           table.place("by"));
  }
  return rule;
}

void read_timeouts(toml_table& table, timeout_settings& timeouts) {
  const auto read = [&](text key, nanoseconds& into) {
    table.text(key, [&](text value) { into = read_timeout(value); });
  };
  read("idle", timeouts.idle);
  read("header", timeouts.header);
  read("client", timeouts.client);
  read("connect", timeouts.connect);
  read("upstream", timeouts.upstream);
  read("pooled", timeouts.pooled);
  read("tunnel", timeouts.tunnel);
  read("drain", timeouts.drain);
  table.finish({}, below_a_header);
}

toml::table parse_toml(const std::string& path) try {
  return toml::parse(read_text_file(path), path);
} catch (const toml::parse_error& fault) {
  reject("{}: {}", place_of(fault.source()), fault.description());
}

}  // namespace

settings read_config_file(const std::string& path) {
  const toml::table document = parse_toml(path);
  toml_table top{document};
  settings config;
  for (const text name : text_setting_names()) {
    top.text(name, [&](text value) { set_from_text(config, name, value); });
  }
  top.number("threads", config.fixed.threads, 1, most_threads);
  top.number("max_keys", config.fixed.max_keys, 1, 1'000'000'000);
  top.number("max_connections", config.fixed.max_connections, 1, 10'000'000);
  top.number("ipv6_prefix", config.ipv6_prefix, 1, 128);
  top.flag("preserve_host", config.preserve_host);
  top.flag("forwarded_headers", config.forwarded_headers);
  top.texts("trusted_proxies", [&](text value) { config.trusted_proxies.emplace_back(value); });
  top.texts("exempt_paths", [&](text value) { config.exempt_paths.push_back(read_path(value)); });
  top.table("timeouts", [&](toml_table& table) { read_timeouts(table, config.timeouts); });
  std::set<std::string> names;
  top.tables("rule", "rule", [&](toml_table& table) {
    if (config.rules.size() == most_rules)
      reject("{}: a file may have at most {} rules", table.place(), most_rules);
    add_unique(config.rules, read_rule(table), table, names);
  });
  top.finish();
  return config;
}

}  // namespace dripgate::app
