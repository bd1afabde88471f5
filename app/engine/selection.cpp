#include "engine/selection.hpp"

#include <algorithm>

namespace dripgate::app {
namespace {

constexpr std::size_t most_matches = 100;

}  // namespace

void selection::choose(const std::shared_ptr<const rule_set>& from, const attributes& call) {
  if (rules != from) rules = from;
  matches.clear();
  claims.clear();
  dry_matches.clear();
  objection.clear();
  may_wait = counts_by_address = false;
  if (rules->exempts(call.target())) return;

  client = rules->addresses().client(call);
  path_.assign(call.target());
  const std::string_view host = call.host();
  const auto holds_client = [this](const http::network& each) { return each.contains(client); };
  rules->for_each_candidate(path_, [&](const rule& each) {
    if (each.scope().matches(call.method(), host, path_) &&
        std::ranges::none_of(each.spec().exempt, holds_client)) {
      add(each, call);
    }
  });
  if (matches.size() > most_matches) objection = "the request matches over 100 rules";
}

void selection::add(const rule& matched, const attributes& call) try {
  counts_by_address = counts_by_address || matched.spec().by.from == key_source::kind::ip;
  const auto [wanted, name] = matched.charge_for(call, rules->addresses(), client);
  if (matched.spec().dry_run) return dry_matches.push_back({&matched, wanted});
  matches.push_back({&matched, name});
  claims.push_back(wanted);
  may_wait = may_wait || matched.wait() > 0s;
} catch (const http::bad_request& fault) {
  if (matched.spec().dry_run) return dry_matches.push_back({&matched, {}});
  objection = fault.what();
}

bool selection::waits_alike(const selection& other) const {
  const auto terms = [](const claim& each) {
    return std::tie(each.limit, each.key, each.cost, each.brought);
  };
  const auto wait = [](const match& each) { return each.of->wait(); };
  return objection == other.objection &&
         std::ranges::equal(claims, other.claims, {}, terms, terms) &&
         std::ranges::equal(matches, other.matches, {}, wait, wait);
}

}  // namespace dripgate::app
