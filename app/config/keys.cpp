#include "config/keys.hpp"

#include <algorithm>
#include <array>

#include <dripgate/http/text.hpp>
#include <dripgate/policy/parse_policy.hpp>

#include "config/values.hpp"
#include "usage_error.hpp"

namespace dripgate::app {
namespace {

using text = std::string_view;

void add_key(tier_draft& to, const redis::sha256_digest& digest) {
  if (!to.listed->insert(digest).second) reject("a key is listed twice in this rule; remove one");
  to.tier.keys.push_back(digest);
}

constexpr auto at_the_top = std::to_array<config_key<settings>>({
    {"listen", key_form::text, "HOST:PORT", "127.0.0.1:8080",
     "Where to listen. Write `0.0.0.0:8080` for all addresses.",
     [](auto& to, text value) { to.fixed.listen = read_endpoint(value); }},
    {"upstream", key_form::text, "URL", "",
     "The service that admitted requests go to: `http://` or `https://`, a host and a port. "
     "Without one, dripgate says hello.",
     [](auto& to, text value) { to.upstream = read_upstream(value); }},
    {"wait", key_form::text, "DURATION", "0s",
     "Hold a request up to this long before refusing it, for rules without a `wait` of their own.",
     [](auto& to, text value) { to.wait = parse_duration(value); }},
    {"trusted_proxies", key_form::list, "NETWORK", "",
     "Addresses or networks, such as `10.0.0.0/8`, whose `X-Forwarded-` headers are believed.",
     [](auto& to, text value) { to.trusted_proxies.emplace_back(value); }},
    {"exempt_paths", key_form::list, "PATH", "",
     "Paths that are never limited, with everything below them.",
     [](auto& to, text value) { to.exempt_paths.push_back(read_path(value)); }},
    {"threads", key_form::number, "N", "one for each core", "Worker threads, up to 256.",
     [](auto& to, text value) { to.fixed.threads = read_number(value, 1, 256); }},
    {"admin", key_form::text, "HOST:PORT", "", "Serve `/healthz`, `/readyz` and `/metrics` here.",
     [](auto& to, text value) { to.fixed.admin = read_endpoint(value); }},
    {"store", key_form::text, "URL", "",
     "Share the limits with other processes through this Redis or Valkey.",
     [](auto& to, text value) {
       if (value.empty()) reject("the store's URL is empty");
       to.fixed.store.url = value;
     }},
    {"store_prefix", key_form::text, "NAME", "dripgate",
     "Starts every key in the store. Processes with the same prefix share their limits.",
     [](auto& to, text value) { to.fixed.store.prefix = http::trimmed(value); }},
    {"store_timeout", key_form::text, "DURATION", "100ms",
     "The longest that the store may take to answer.",
     [](auto& to, text value) { to.fixed.store.timeout = read_timeout(value); }},
    {"store_lease", key_form::text, "DURATION", "none",
     "Pay the store for many requests of a busy key at once, and decide them here for at most this "
     "long, such as `50ms`. It widens every rule's promise by as much. `none` turns it off.",
     [](auto& to, text value) { to.fixed.store.lease = read_lease(value); }},
    {"on_store_error", key_form::text, "MODE", "local",
     "While the store fails: `local` decides on this process's share of each limit, `allow` admits "
     "everything, and `deny` admits nothing.",
     [](auto& to, text value) {
       to.fixed.store.on_error = read_choice(value, {"local", "allow", "deny"});
     }},
    {"replicas", key_form::number, "N", "as many as the store counts",
     "At least this many gateways share the limits. With it, one that starts while the store is "
     "down can decide on its share.",
     [](auto& to, text value) { to.fixed.store.replicas = read_number(value, 1, 1'000'000); }},
    {"forward_auth", key_form::text, "PROXY", "",
     "Only decide, for `nginx`, `caddy` or `traefik`, which then forwards the request itself.",
     [](auto& to, text value) {
       to.fixed.forward_auth = read_choice(value, {"nginx", "caddy", "traefik"});
     }},
    {"ipv6_prefix", key_form::number, "BITS", "56",
     "How many leading bits of an IPv6 address make one client.",
     [](auto& to, text value) {
       to.ipv6_prefix = static_cast<unsigned>(read_number(value, 1, 128));
     }},
    {"max_keys", key_form::number, "N", "1000000",
     "The most clients that each rule and tier counts apart at once.",
     [](auto& to, text value) { to.fixed.max_keys = read_number(value, 1, 1'000'000'000); }},
    {"max_connections", key_form::number, "N", "50000",
     "The most open connections from clients. Further ones get 503.",
     [](auto& to, text value) { to.fixed.max_connections = read_number(value, 1, 10'000'000); }},
    {"upstream_ca", key_form::text, "FILE", "the system's",
     "A PEM file of the authorities that may vouch for an `https` upstream.",
     [](auto& to, text value) { to.upstream_ca = value; }},
    {"preserve_host", key_form::boolean, "", "true, unless the upstream is https",
     "Send the upstream the client's `Host`, not its own.",
     [](auto& to, text value) { to.preserve_host = value == "true"; }},
    {"forwarded_headers", key_form::boolean, "", "true, unless the upstream is https",
     "Add `X-Forwarded-For`, `-Proto`, `-Host` and `Via`.",
     [](auto& to, text value) { to.forwarded_headers = value == "true"; }},
});

constexpr auto in_timeouts = std::to_array<config_key<timeout_settings>>({
    {"idle", key_form::text, "DURATION", "60s", "The time between a client's requests.",
     [](auto& to, text value) { to.idle = read_timeout(value); }},
    {"header", key_form::text, "DURATION", "10s", "The time for a request's whole head.",
     [](auto& to, text value) { to.header = read_timeout(value); }},
    {"client", key_form::text, "DURATION", "60s",
     "The time for each piece of a body, to or from a client.",
     [](auto& to, text value) { to.client = read_timeout(value); }},
    {"connect", key_form::text, "DURATION", "5s",
     "The time to connect to each of the upstream's addresses.",
     [](auto& to, text value) { to.connect = read_timeout(value); }},
    {"upstream", key_form::text, "DURATION", "60s",
     "The time for each piece to or from the upstream, so also the longest silence in an event "
     "stream.",
     [](auto& to, text value) { to.upstream = read_timeout(value); }},
    {"pooled", key_form::text, "DURATION", "4s",
     "How long an idle connection to the upstream is kept. Node closes them at 5 s.",
     [](auto& to, text value) { to.pooled = read_timeout(value); }},
    {"tunnel", key_form::text, "DURATION", "1h", "The longest silence on a WebSocket.",
     [](auto& to, text value) { to.tunnel = read_timeout(value); }},
    {"drain", key_form::text, "DURATION", "10s", "The time to finish requests after SIGTERM.",
     [](auto& to, text value) { to.drain = read_timeout(value); }},
});

constexpr auto in_a_rule = std::to_array<config_key<rule_settings>>({
    {"name", key_form::text, "NAME", required, "Shows in headers, logs and metrics.",
     [](auto& to, text value) { to.name = read_name(value); }},
    {"limit", key_form::text, "POLICY", required, "How many requests each key may make.",
     [](auto& to, text value) { to.limit = read_request_limit(value); }},
    {"by", key_form::text, "KEY", "global",
     "Who is counted: `global` for all clients together, `ip` for each address, or `header:NAME` "
     "for each value of that header.",
     [](auto& to, text value) { to.by = read_key_source(value); }},
    {"path", key_form::text, "PATH", "any", "Match this path and everything below it.",
     [](auto& to, text value) { to.path = read_path(value); }},
    {"methods", key_form::list, "METHOD", "any", "Match these methods. `GET` covers `HEAD` too.",
     [](auto& to, text value) { to.methods.push_back(read_method(value)); }},
    {"host", key_form::text, "HOST", "any",
     "Match this host, such as `api.example.com` or `*.example.com`.",
     [](auto& to, text value) { to.host = read_host(value); }},
    {"cost", key_form::number, "N", "1", "What each request takes from the limit.",
     [](auto& to, text value) { to.cost = read_number(value, 0, max_count); }},
    {"wait", key_form::text, "DURATION", "the top-level wait",
     "Hold a request up to this long. One that cannot fit by then is refused at once.",
     [](auto& to, text value) { to.wait = parse_duration(value); }},
    {"exempt", key_form::list, "NETWORK", "", "Client addresses or networks that the rule skips.",
     [](auto& to, text value) { to.exempt.emplace_back(value); }},
    {"dry_run", key_form::boolean, "", "false",
     "Count and log what the rule would refuse, and refuse nothing.",
     [](auto& to, text value) { to.dry_run = value == "true"; }},
    {"spread", key_form::boolean, "", "false",
     "In a Redis Cluster, spread this rule's keys over the slots. No request may match both it and "
     "another rule.",
     [](auto& to, text value) { to.spread = value == "true"; }},
});

constexpr auto in_a_tier = std::to_array<config_key<tier_draft>>({
    {"name", key_form::text, "NAME", required, "Shows in headers, after the rule's name.",
     [](auto& to, text value) { to.tier.name = read_name(value); }},
    {"limit", key_form::text, "POLICY", required, "Replaces the rule's limit for the keys below.",
     [](auto& to, text value) { to.tier.limit = read_request_limit(value); }},
    {"keys", key_form::list, "VALUE", "", "Values of the rule's header.",
     [](auto& to, text value) { add_key(to, redis::sha256(http::trimmed(value))); }},
    {"keys_sha256", key_form::list, "HEX", "",
     "The same, hashed, as `printf %s KEY | sha256sum` prints them.",
     [](auto& to, text value) { add_key(to, read_sha256(value)); }},
});

}  // namespace

std::span<const config_key<settings>> top_keys() { return at_the_top; }
std::span<const config_key<timeout_settings>> timeout_keys() { return in_timeouts; }
std::span<const config_key<rule_settings>> rule_keys() { return in_a_rule; }
std::span<const config_key<tier_draft>> tier_keys() { return in_a_tier; }

const config_key<settings>& top_key(std::string_view name) {
  const auto* const found = std::ranges::find(at_the_top, name, &config_key<settings>::name);
  return at_the_top.at(static_cast<std::size_t>(found - at_the_top.begin()));
}

}  // namespace dripgate::app
