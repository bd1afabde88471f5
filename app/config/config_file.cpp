#include "config/config_file.hpp"

#include <set>

#include "config/toml_table.hpp"
#include "read_file.hpp"

namespace dripgate::app {
namespace {

constexpr std::size_t most_rules = 10'000;
constexpr std::string_view below_a_header = " (top-level settings go above the first [table])";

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
  tier_draft draft{.tier = {}, .listed = &listed};
  table.read(tier_keys(), draft);
  table.finish();
  return draft.tier;
}

rule_settings read_rule(toml_table& table) {
  rule_settings rule;
  table.read(rule_keys(), rule);
  std::set<redis::sha256_digest> listed;
  std::set<std::string> names;
  table.tables("tier", "rule.tier", [&](toml_table& inner) {
    add_unique(rule.tiers, read_tier(inner, listed), inner, names);
    check_cost_fits(inner, rule.cost, rule.tiers.back().limit);
  });
  table.finish(below_a_header);
  check_cost_fits(table, rule.cost, rule.limit);
  if (!rule.tiers.empty() && rule.by.from != key_source::kind::header) {
    reject("{}: tiers list the values of a header, so the rule needs by = \"header:NAME\"",
           table.place("by"));
  }
  return rule;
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
  top.read(top_keys(), config);
  top.table("timeouts", [&](toml_table& table) {
    table.read(timeout_keys(), config.timeouts);
    table.finish(below_a_header);
  });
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
