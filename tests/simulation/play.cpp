// Builds the processes of a plan, and makes its calls.
#include <deque>

#include <boost/asio/bind_executor.hpp>

#include <dripgate/redis/limiter.hpp>

#include "simulation/engine_call.hpp"
#include "simulation/history.hpp"

namespace dripgate::testing {
namespace {

constexpr std::size_t max_keys = 50'000;

std::string name_of(std::size_t service, std::size_t limit) {
  return 's' + std::to_string(service) + '-' + std::to_string(limit);
}
std::string path_of(std::size_t service) { return "/s" + std::to_string(service); }

ending ending_of(std::error_code error, bool is_admitted) {
  if (!error) return is_admitted ? ending::admitted : ending::refused;
  if (error == errc::timed_out) return ending::refused;
  return error == errc::store_overloaded ? ending::overloaded : ending::failed;
}

struct rule_choice {
  bool with_generous = false;
  bool with_unrelated = false;
};

app::rule_set_settings rules_of(const plan& wanted, rule_choice choice) {
  app::rule_set_settings all;
  const any_policy once = sliding_log{1, 1h};
  all.rules.push_back({.name = "flood", .path = "/flood", .by = by_key, .limit = once});
  all.rules.push_back(
      {.name = "dry", .path = "/dry", .by = by_key, .limit = once, .dry_run = true});
  if (choice.with_unrelated)
    all.rules.push_back({.name = "other", .path = "/other", .limit = once});
  for (std::size_t index = 0; index < wanted.services.size(); ++index) {
    const service_plan& service = wanted.services[index];
    if (!service.uses_engine) continue;
    const auto add = [&](std::size_t number, const limit_plan& limit) -> app::rule_settings& {
      std::vector<app::tier_settings> tiers;
      if (limit.of_odd_keys) tiers = {{"odd", *limit.of_odd_keys, {redis::sha256("1")}}};
      return all.rules.emplace_back(
          app::rule_settings{.name = name_of(index, number),
                             .path = path_of(index),
                             .by = limit.is_keyed ? by_key : app::key_source{},
                             .limit = limit.policy,
                             .cost = limit.cost,
                             .wait = service.wait,
                             .tiers = tiers});
    };
    for (std::size_t i = 0; i < service.limits.size(); ++i) add(i, service.limits[i]);
    if (service.dry_limit) add(8, {*service.dry_limit}).dry_run = true;
    if (choice.with_generous) add(9, {token_bucket{1'000'000, 1s, 1'000'000}});
  }
  return all;
}

class process {
 public:
  process(const plan& wanted, timeline& time, redis::store* store)
      : wanted_{&wanted},
        time_{&time},
        engine_{
            rules_of(wanted, {}),
            {.max_keys = max_keys, .store = store, .lease = wanted.lease, .clock = time.clock}} {
    for (std::size_t index = 0; index < wanted.services.size(); ++index) {
      const service_plan& service = wanted.services[index];
      std::vector<std::unique_ptr<gate>>& own = gates_.emplace_back();
      for (std::size_t i = 0; !service.uses_engine && i < service.limits.size(); ++i) {
        const limit_plan& limit = service.limits[i];
        if (limit.is_shared) {
          own.push_back(std::make_unique<redis::limiter>(
              *store, name_of(index, i), limit.policy,
              redis::limiter_options{.max_keys = 100,
                                     .mixes_kinds = limit.of_odd_keys.has_value(),
                                     .lease = wanted.lease}));
        } else {
          own.push_back(
              std::make_unique<keyed_limiter<>>(limit.policy, keyed_options{100}, time.clock));
        }
      }
      throttles_.emplace_back(
          std::vector<limit_source>{},
          throttle_options{.fail_early = service.fails_early, .fair = service.is_fair}, time.clock);
    }
  }

  void call(const call_plan& asked, call_record& record) {
    const std::string key = std::to_string(asked.key);
    const std::function<void()> cancel = wanted_->services[asked.service].uses_engine
                                             ? ask_engine(path_of(asked.service), key, record)
                                             : ask_throttle(asked, key, record);
    if (asked.cancelled_after) time_->after(*asked.cancelled_after, cancel);
  }

  std::function<void()> ask_engine(const std::string& path, const std::string& key,
                                   call_record& record) {
    const auto asked = std::make_shared<engine_call>(desk_, path, std::vector{key});
    const auto was_cancelled = std::make_shared<bool>();
    asked->start(time_->io, [this, &record, was_cancelled](const app::admission& decided) {
      const ending how = ending_of(decided.error(), static_cast<bool>(decided.receipt()));
      end(record, *was_cancelled && how == ending::refused ? ending::cancelled : how);
    });
    return [asked, was_cancelled] {
      *was_cancelled = true;
      asked->admission.abandon();
    };
  }

  /// Each process holds its own limit, and the first a shared one for all.
  void hold(std::size_t service, nanoseconds span, bool is_first) {
    const limit_plan& limit = wanted_->services[service].limits.front();
    gate& held = *gates_[service].front();
    if (!is_first && limit.is_shared) return;
    async_ask_all({held.holding(held.claim(limit.is_keyed ? "0" : "", 0), span)}, intent::hold,
                  boost::asio::bind_executor(time_->io, [](auto&&... /*outcome*/) {}));
  }

  void reload(rule_choice choice) {
    engine_.reload(rules_of(*wanted_, choice));
    desk_.catch_up();
  }

  claim claim_on_meter(std::size_t service) {
    if (!wanted_->services[service].uses_engine) return gates_[service].back()->claim("");
    app::selection chosen;
    chosen.choose(desk_.catch_up(), engine_call{desk_, path_of(service), {"0"}});
    return chosen.claims[wanted_->services[service].limits.size() - 1];
  }

  std::size_t waiting() {
    std::size_t all = engine_.waits().waiting() + engine_.dry_waits().waiting();
    for (const throttle& each : throttles_) all += each.waiting();
    return all;
  }

 private:
  std::function<void()> ask_throttle(const call_plan& asked, const std::string& key,
                                     call_record& record) {
    const service_plan& service = wanted_->services[asked.service];
    std::vector<claim> claims;
    for (std::size_t i = 0; i < service.limits.size(); ++i) {
      const limit_plan& limit = service.limits[i];
      claims.push_back(gates_[asked.service][i]->claim(limit.is_keyed ? key : "", asked.costs[i]));
      if (limit.of_odd_keys) claims.back() = bringing(claims.back(), limit.policy_for(asked.key));
      claims.back().is_firm = true;
    }
    std::stop_source stop;  // NOLINT(misc-const-correctness): only libstdc++ would allow it
    const auto on_end = [this, &record, &service](boost::system::error_code error, receipt turn) {
      const bool was_cancelled = error == boost::asio::error::operation_aborted;
      end(record, was_cancelled ? ending::cancelled : ending_of(error, true));
      if (service.call_length == 0s) return;
      time_->after(service.call_length, [kept = std::make_shared<receipt>(std::move(turn))] {});
    };
    throttles_[asked.service].async_reserve(demand{claims}.with_priority(asked.priority),
                                            {service.wait, stop.get_token()},
                                            boost::asio::bind_executor(time_->io, on_end));
    return [stop]() mutable { stop.request_stop(); };
  }

  void end(call_record& record, ending how) const {
    record = {record.endings + 1, how, time_->now() - timeline::start};
  }

  const plan* wanted_;
  timeline* time_;
  app::engine engine_;
  app::desk desk_{engine_, 0, time_->io.get_executor()};
  std::vector<std::vector<std::unique_ptr<gate>>> gates_;  // for each service
  std::deque<throttle> throttles_;                         // likewise
};

class stage {
 public:
  stage(const plan& wanted, int port) : wanted_{&wanted}, server_{port} {
    for (std::size_t i = 0; i < wanted.processes; ++i) {
      if (wanted.has_store) {
        stores_.emplace_back(
            time_, server_, wanted.distance,
            redis::store_options{.when_failing = wanted.when_failing, .replicas = wanted.processes},
            wanted.seed + i);
      }
      processes_.emplace_back(wanted, time_, wanted.has_store ? &stores_.back().store : nullptr);
    }
  }

  history run() {
    seen_.calls.resize(wanted_->calls.size());
    for (std::size_t i = 0; i < wanted_->calls.size(); ++i) {
      const call_plan& each = wanted_->calls[i];
      time_.after(each.at, [&, i] { processes_[each.process].call(each, seen_.calls[i]); });
    }
    for (std::size_t i = 0; i < wanted_->services.size(); ++i) schedule_hold(i);
    if (wanted_->outage) schedule(*wanted_->outage);
    if (wanted_->flood) schedule(*wanted_->flood);
    for (const reload_plan& each : wanted_->reloads) schedule(each);
    time_.run_for(busy_time + 6s);  // for the last wait, and then for the slowest window to rest
    if (wanted_->outage) time_.run_for(12s);  // for places whose release was lost
    read_meters();
    probe();
    for (process& each : processes_) seen_.still_waiting += each.waiting();
    for (const virtual_store& each : stores_) {
      seen_.slowest_answer = std::max(seen_.slowest_answer, each.link->slowest_answer());
      seen_.store_is_up = seen_.store_is_up && !each.store.status();
    }
    return seen_;
  }

 private:
  void schedule_hold(std::size_t service) {
    const auto& hold = wanted_->services[service].hold;
    if (!hold) return;
    time_.after(hold->first, [this, service, span = hold->second - hold->first] {
      for (process& each : processes_) each.hold(service, span, &each == &processes_.front());
    });
  }

  void schedule(const outage_plan& outage) {
    for (std::size_t i = 0; i < outage.processes; ++i) {
      const std::shared_ptr link = stores_[i].link;
      time_.after(outage.from, [=] { link->set_health(outage.health); });
      time_.after(outage.until, [=] { link->set_health(virtual_link::health::sound); });
    }
  }

  void schedule(const flood_plan& flood) {
    seen_.flood.resize(flood.calls);
    time_.after(flood.at, [this, flood] {
      for (std::size_t i = 0; i < flood.calls; ++i) {
        processes_.front().ask_engine(flood.is_dry ? "/dry" : "/flood",
                                      std::to_string(i % (flood.calls / 2)), seen_.flood[i]);
      }
    });
  }

  void schedule(const reload_plan& reload) {
    time_.after(reload.at, [this, reload] {
      (reload.touches_services ? choice_.with_generous : choice_.with_unrelated) ^= true;
      for (process& each : processes_) each.reload(choice_);
    });
  }

  void read_meters() {
    seen_.metered.resize(wanted_->services.size());
    for (std::size_t i = 0; i < wanted_->services.size(); ++i) {
      if (!wanted_->services[i].limits.back().is_meter) continue;
      const auto note = [this, i](boost::system::error_code /*error*/, const decision& answer) {
        seen_.metered[i] = answer.count() - answer.remaining();
      };
      async_peek_all({processes_.front().claim_on_meter(i)},
                     boost::asio::bind_executor(time_.io, note));
    }
    time_.run_for(1s);
  }

  void probe() {
    seen_.probes_began = time_.now() - timeline::start;
    seen_.probes.reserve(wanted_->services.size());
    for (std::size_t i = 0; i < wanted_->services.size(); ++i) {
      call_plan dearest{.service = i};
      for (const limit_plan& each : wanted_->services[i].limits) dearest.costs.push_back(each.cost);
      for (call_record& each : seen_.probes.emplace_back(allowance_of(wanted_->services[i]))) {
        processes_.front().call(dearest, each);
      }
    }
    time_.run_for(3s);
  }

  const plan* wanted_;
  history seen_;
  rule_choice choice_;
  timeline time_;
  virtual_server server_;
  std::deque<virtual_store> stores_;
  std::deque<process> processes_;
};

}  // namespace

std::uint64_t allowance_of(const service_plan& service) {
  std::uint64_t least = detail::max_uint64;
  for (const limit_plan& each : service.limits)
    least = std::min(least, each.policy.largest_cost() / each.cost);
  return least;
}

history play(const plan& wanted, int port) { return stage{wanted, port}.run(); }

}  // namespace dripgate::testing
