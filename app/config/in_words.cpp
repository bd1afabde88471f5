#include "config/in_words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace dripgate::app {
namespace {

std::string scope_in_words(const rule_settings& rule) {
  std::string words =
      rule.methods.empty() ? "all requests" : fmt::format("{}", fmt::join(rule.methods, " and "));
  if (!rule.path.empty()) words += fmt::format(" to {} and below", rule.path);
  if (!rule.host.empty()) words += " on " + rule.host;
  return words;
}

std::string key_in_words(const key_source& by) {
  if (by.from == key_source::kind::global) return "shared by all clients";
  if (by.from == key_source::kind::ip) return "for each client address";
  return fmt::format("for each {} (without one, for each client address)", by.header);
}

}  // namespace

std::string limit_in_words(const any_policy& limit) {
  return to_string(limit) + ": " + describe(limit);
}

std::string rule_in_words(const rule_settings& rule, const settings& config) {
  std::string words = fmt::format("{}, {}, {}", scope_in_words(rule), key_in_words(rule.by),
                                  limit_in_words(rule.limit));
  if (rule.cost != 1) words += fmt::format("; each costs {}", rule.cost);
  if (const nanoseconds wait = rule.wait.value_or(config.wait); wait > 0s) {
    words += fmt::format("; waits up to {:g} s", std::chrono::duration<double>{wait}.count());
  }
  for (const http::network& each : rule.exempt) words += "; not " + each.to_string();
  if (rule.dry_run) words += "; a dry run, which refuses nothing";
  for (const tier_settings& tier : rule.tiers) {
    words += fmt::format("\n  tier {:?}, {} keys, {}", tier.name, tier.keys.size(),
                         limit_in_words(tier.limit));
  }
  return words;
}

std::string lease_in_words(const store_settings& store) {
  if (store.lease == 0s) return {};
  return fmt::format(", with leases of {:g} s", std::chrono::duration<double>{store.lease}.count());
}

std::string service_in_words(const settings& config) {
  if (config.upstream) return "in front of " + config.upstream->url();
  if (!config.fixed.forward_auth.empty()) return "deciding for " + config.fixed.forward_auth;
  return "saying hello";
}

}  // namespace dripgate::app
