// The six rows of the promise in docs/promise.md, each checked against one run.
#include <algorithm>
#include <map>
#include <sstream>

#include "simulation/history.hpp"
#include "simulation/ideal.hpp"

namespace dripgate::testing {
namespace {

constexpr nanoseconds slack = 1ms;
constexpr nanoseconds longest_store_call = 130ms;

struct charge {
  nanoseconds at;
  std::uint64_t cost;
};

/// The most that `policy` allows from `first` to `last`, if each charge was made up to `lag` before
/// its caller heard of it. A lease adds its term to that, but never crosses the edge of a window.
double most_allowed(const any_policy& policy, nanoseconds first, nanoseconds last, nanoseconds lag,
                    nanoseconds lease) {
  const auto count = static_cast<double>(policy.count());
  if (policy.counts_places()) return count;
  const nanoseconds span = last - first + lag + lease;
  if (const auto* const bucket = policy.get_if<token_bucket>()) {
    return static_cast<double>(bucket->burst()) + (count * (1.0 * span / policy.period()));
  }
  const auto periods_in = [&](nanoseconds length) {
    return static_cast<double>((length / policy.period()) + 1);
  };
  // All processes together hold at most half of a limit in leases.
  if (policy.get_if<sliding_log>())
    return count * std::min(periods_in(span), periods_in(span - lease) + (lease > 0s ? 0.5 : 0));
  // The timeline starts at the edge of a window.
  const auto windows =
      (last / policy.period()) - (std::max(first - lag, 0ns) / policy.period()) + 1;
  return count * static_cast<double>(windows);
}

class judge {
 public:
  judge(const plan& wanted, const history& seen) : plan_{wanted}, seen_{seen} {}

  std::vector<std::string> run() {
    for (index_ = 0; index_ < plan_.services.size(); ++index_) {
      never_more();
      obeys_the_hold();
      not_less();
      no_waste();
      an_answer();
      refusals_at_once();
      isolation();
      recovery();
    }
    a_flood_opens_no_gate();
    if (seen_.still_waiting > 0 || !seen_.store_is_up)
      breach("recovery", "a waiter or an outage is left");
    return found_;
  }

 private:
  const service_plan& service() const { return plan_.services[index_]; }

  /// A booking is confirmed in a second round trip.
  nanoseconds lag() const {
    return slack + 2 * seen_.slowest_answer + (is_overloaded() ? longest_store_call : 0ns);
  }

  nanoseconds lease_of(std::size_t limit) const {
    return service().limits[limit].is_shared ? plan_.lease : 0ns;
  }

  bool meets_outage(nanoseconds from, nanoseconds until) const {
    return plan_.outage && until >= plan_.outage->from &&
           from <= plan_.outage->until + 2 * longest_store_call;
  }
  bool is_overloaded() const { return plan_.has_store && plan_.flood && !plan_.flood->is_dry; }
  bool is_calm() const { return !plan_.outage && !is_overloaded() && !service().has_cancels; }
  bool waiters_begin_again() const {
    return service().uses_engine &&
           std::ranges::any_of(plan_.reloads, &reload_plan::touches_services);
  }

  template <class Visit>
  void for_each_call(const Visit& visit) const {
    for (std::size_t i = 0; i < plan_.calls.size(); ++i) {
      if (plan_.calls[i].service == index_) visit(plan_.calls[i], seen_.calls[i]);
    }
  }

  template <class... Parts>
  void breach(std::string_view row, const Parts&... parts) {
    std::ostringstream text;
    text << row << ": ";
    if (index_ < plan_.services.size()) text << "service " << index_ << ", ";
    (text << ... << parts);
    if (found_.empty() || !found_.back().starts_with(row)) found_.push_back(text.str());
  }

  void never_more() {
    std::map<state_name, std::vector<charge>> from_store;
    std::map<state_name, std::vector<charge>> with_shares;
    for_each_call([&](const call_plan& call, const call_record& record) {
      for (std::size_t i = 0; record.how == ending::admitted && i < call.costs.size(); ++i) {
        const state_name state = state_of(service(), i, call);
        const bool may_be_stand_in = service().limits[i].is_shared &&
                                     meets_outage(record.ended, record.ended) &&
                                     plan_.when_failing != redis::on_error::deny;
        if (!may_be_stand_in) from_store[state].push_back({record.ended, call.costs[i]});
        if (plan_.when_failing == redis::on_error::local)
          with_shares[state].push_back({record.ended, call.costs[i]});
      }
    });
    for (auto& [state, charges] : from_store) check_bound(state, charges, 1);
    // The shares add up to the limit once more, and each is rounded up.
    for (auto& [state, charges] : with_shares)
      check_bound(state, charges, 2.0 + (0.5 * static_cast<double>(plan_.processes)));
  }

  void obeys_the_hold() {
    for_each_call([&](const call_plan& call, const call_record& record) {
      if (record.how != ending::admitted || !is_held(service(), call)) return;
      const auto [from, until] = *service().hold;
      if (record.ended > from + lag() + lease_of(0) && record.ended < until &&
          !meets_outage(from, record.ended) && !is_overloaded()) {
        breach("never more", "a held key got in at ", record.ended / 1us, " us");
      }
    });
  }

  void check_bound(const state_name& state, std::vector<charge>& charges, double times_over) {
    const std::size_t limit = std::get<0>(state);
    const any_policy& policy = service().limits[limit].policy_for(std::get<1>(state));
    std::ranges::sort(charges, {}, &charge::at);
    for (auto first = charges.begin(); first != charges.end(); ++first) {
      std::uint64_t sum = 0;
      for (auto last = first; last != charges.end(); ++last) {
        if (policy.counts_places() && last->at - first->at >= service().call_length) break;
        sum += last->cost;
        const double most =
            times_over * most_allowed(policy, first->at, last->at, lag(), lease_of(limit));
        if (static_cast<double>(sum) <= most + 1e-6) continue;
        return breach("never more", "limit ", limit, " admitted ", sum, " from ", first->at / 1us,
                      " to ", last->at / 1us, " us, where it allows ", most);
      }
    }
  }

  /// When the calls stop, fewer may be left waiting than in the one queue of the model, which turns
  /// no one away. Until then, they must have kept up.
  void not_less() {
    if (!is_calm() || keeps_up(1h) || keeps_up(busy_time)) return;
    std::uint64_t units = 0;
    for_each_call([&](const call_plan& call, const call_record& record) {
      units += record.how == ending::admitted ? call.costs[0] : 0;
    });
    breach("not less", units, " of the ", ideal_service{service()}.run(plan_.calls, index_, 1h)[0],
           " units that the pure policy admits");
  }

  /// On the limit that does best, since which calls get in decides how the others are used.
  bool keeps_up(nanoseconds end) const {
    const std::vector ideal = ideal_service{service()}.run(plan_.calls, index_, end);
    std::vector<std::uint64_t> admitted(ideal.size());
    for_each_call([&](const call_plan& call, const call_record& record) {
      if (record.how != ending::admitted || record.ended > end + lag()) return;
      for (std::size_t i = 0; i < ideal.size(); ++i) admitted[i] += call.costs[i];
    });
    for (std::size_t i = 0; i < ideal.size(); ++i) {
      const std::uint64_t for_rounding = 2 * service().limits[i].cost;
      if (100 * (admitted[i] + for_rounding) >= 95 * ideal[i]) return true;
    }
    return false;
  }

  void no_waste() {
    if (!service().limits.back().is_meter) return;
    std::uint64_t surely = 0;
    std::uint64_t perhaps = 0;
    for_each_call([&](const call_plan& call, const call_record& record) {
      const auto meets_reload = [&](const reload_plan& each) {
        return service().uses_engine && each.touches_services && call.at <= each.at &&
               each.at <= record.ended;
      };
      const bool may_be_lost =
          meets_outage(call.at, record.ended) || record.how == ending::overloaded;
      surely += record.how == ending::admitted && !may_be_lost ? 1 : 0;
      perhaps += may_be_lost ? 3U : 0U;  // it may ask again after a stand-in's refusal
      if (!plan_.has_store) return;
      perhaps += record.how == ending::cancelled ? 1 : 0;
      perhaps += static_cast<std::uint64_t>(std::ranges::count_if(plan_.reloads, meets_reload));
    });
    const std::uint64_t metered = seen_.metered[index_];
    if (metered < surely) breach("never more", surely, " were admitted, and ", metered, " charged");
    if (metered > surely + perhaps)
      breach("no waste", metered, " were charged, and at most ", surely + perhaps, " should be");
  }

  void an_answer() {
    for_each_call([&](const call_plan& call, const call_record& record) {
      const bool is_troubled = meets_outage(call.at, record.ended) || is_overloaded();
      const nanoseconds for_the_store = is_troubled ? 3 * longest_store_call : 2 * lag();
      const nanoseconds took = record.ended - call.at;
      const bool is_error = record.how == ending::failed || record.how == ending::overloaded;
      if (record.endings != 1) {
        breach("an answer", "a call ended ", record.endings, " times");
      } else if (took > service().wait + for_the_store) {
        breach("an answer", "the call at ", call.at / 1us, " us took ", took / 1us, " us");
      } else if (is_error && !is_troubled) {
        breach("isolation", "the call at ", call.at / 1us, " us failed, with a sound store");
      } else if (record.how == ending::failed && !meets_outage(call.at, record.ended)) {
        breach("isolation", "overload was taken for an outage at ", record.ended / 1us, " us");
      }
    });
  }

  /// Where the forecast can be exact: one queue, one limit that binds, and equal costs.
  void refusals_at_once() {
    const auto binding = std::ranges::count(service().limits, false, &limit_plan::is_meter);
    if (!is_calm() || !service().fails_early || service().costs_vary || plan_.processes > 1 ||
        binding > 1 || waiters_begin_again() || service().has_priorities || service().hold) {
      return;
    }
    std::size_t calls = 0;
    std::size_t late = 0;
    for_each_call([&](const call_plan& call, const call_record& record) {
      ++calls;
      late += record.how == ending::refused && record.ended - call.at > 2 * lag() ? 1U : 0U;
    });
    if (late > 2 + (calls / 10))
      breach("an answer", late, " of ", calls, " waited only to be refused");
  }

  void isolation() {
    for_each_call([&](const call_plan& call, const call_record& record) {
      if (call.key != bystander || is_overloaded() || service().call_length > 0s ||
          meets_outage(call.at - 2s, record.ended))
        return;
      if (record.how != ending::admitted || record.ended - call.at > 2 * lag()) {
        breach("isolation", "the bystander was held up at ", call.at / 1us, " us");
      }
    });
  }

  void a_flood_opens_no_gate() {
    const std::size_t keys = seen_.flood.size() / 2;
    for (std::size_t i = 0; i < keys; ++i) {
      const call_record& first = seen_.flood[i];
      const call_record& second = seen_.flood[i + keys];
      const bool both = first.how == ending::admitted && second.how == ending::admitted;
      if (first.endings != 1 || second.endings != 1)
        breach("an answer", "a call of the flood did not end once");
      if (both == plan_.flood->is_dry ||
          meets_outage(plan_.flood->at, std::max(first.ended, second.ended)))
        continue;
      breach(both ? "never more" : "isolation",
             both ? "the flood opened a gate" : "a dry rule refused");
    }
  }

  void recovery() {
    for (const call_record& each : seen_.probes[index_]) {
      if (each.how != ending::admitted || each.ended - seen_.probes_began > 2 * lag()) {
        breach("recovery", "a rested key did not get its whole allowance at once");
      }
    }
  }

  const plan& plan_;
  const history& seen_;
  std::size_t index_ = 0;  // of the service under judgement
  std::vector<std::string> found_;
};

}  // namespace

std::vector<std::string> breaches(const plan& wanted, const history& seen) {
  return judge{wanted, seen}.run();
}

}  // namespace dripgate::testing
