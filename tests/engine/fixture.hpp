// An engine on the timeline, with a record of how and when each call ended.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include <gtest/gtest.h>

#include <dripgate/policy/parse_policy.hpp>

#include "redis/server.hpp"
#include "simulation/engine_call.hpp"
#include "simulation/virtual_link.hpp"

namespace dripgate::testing {

/// One for all tests; each empties it.
inline int shared_redis_port() {
  static const redis_server server;
  return server.port();
}

inline app::rule_settings rule_of(std::string name, std::string_view limit, nanoseconds wait = {},
                                  app::key_source by = {}) {
  return {.name = std::move(name), .by = std::move(by), .limit = parse_policy(limit), .wait = wait};
}

class engine_test : public ::testing::Test {
 protected:
  struct ended_call {
    nanoseconds at{};
    bool is_admitted = false;
    nanoseconds retry_after{};
    std::error_code error;
    std::string objection;
  };

  void start(std::vector<app::rule_settings> rules, std::optional<nanoseconds> round_trip = {}) {
    if (round_trip) shared.emplace(time, server, virtual_link::distance{*round_trip});
    engine.emplace(
        app::rule_set_settings{.rules = std::move(rules)},
        app::engine_options{.store = shared ? &shared->store : nullptr, .clock = time.clock});
    desk.emplace(*engine, 0, time.io.get_executor());
  }

  void reload(std::vector<app::rule_settings> rules) {
    engine->reload({.rules = std::move(rules)});
    desk->catch_up();
  }

  void call(int times = 1, const std::string& key = "k") {
    for (int i = 0; i < times; ++i) call_with({key});
    time.run_for({});
  }

  std::shared_ptr<engine_call> call_with(std::vector<std::string> keys, std::string path = "/") {
    auto made = std::make_shared<engine_call>(*desk, std::move(path), std::move(keys));
    made->start(time.io, [this](const app::admission& decided) {
      const std::string& objection = decided.chosen().objection;
      ended.push_back({time.now() - timeline::start,
                       objection.empty() && !decided.error() && decided.receipt(),
                       decided.receipt().retry_after(), decided.error(), objection});
    });
    return made;
  }

  std::ptrdiff_t admitted() const {
    return std::ranges::count(ended, true, &ended_call::is_admitted);
  }
  std::ptrdiff_t refused_after(nanoseconds since) const {
    return std::ranges::count_if(
        ended, [&](const auto& each) { return !each.is_admitted && each.at > since; });
  }
  std::int64_t count(std::size_t rule, app::rule::count which) {
    return desk->catch_up()->rules().at(rule).counts().total(which);
  }

  void TearDown() override {
    if (engine) engine->end_waits();
    time.run_for(1s);
  }

  timeline time;
  virtual_server server{shared_redis_port()};
  std::optional<virtual_store> shared;
  std::optional<app::engine> engine;
  std::optional<app::desk> desk;
  std::vector<ended_call> ended;
};

}  // namespace dripgate::testing
