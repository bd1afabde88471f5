// Rules, tiers, dry runs and reloads, with no socket.
#include "engine/fixture.hpp"

namespace dripgate::testing {
namespace {

TEST_F(engine_test, a_call_passes_every_rule_that_it_matches_or_is_charged_by_none) {
  app::rule_settings login = rule_of("login", "1/h");
  login.path = "/login";
  start({login, rule_of("all", "3/h burst 3")});
  for (const char* path : {"/login", "/login", "/LOGIN/", "/", "/", "/"}) call_with({"k"}, path);
  EXPECT_EQ(admitted(), 3);
  EXPECT_EQ(count(0, app::rule::refused), 2);
  EXPECT_EQ(count(1, app::rule::refused), 1);
}

TEST_F(engine_test, a_tier_has_its_own_limit_and_a_key_takes_its_use_along) {
  app::rule_settings api = rule_of("api", "2/h sliding-log", {}, by_key);
  start({api});
  call(3, "alice");
  api.tiers = {{"paid", parse_policy("5/h sliding-log"), {redis::sha256("alice")}}};
  reload({api});
  call(9, "alice");
  call(9, "bob");
  EXPECT_EQ(admitted(), 5 + 2);
}

TEST_F(engine_test, a_repeated_key_is_malformed_unless_only_a_dry_rule_reads_it) {
  app::rule_settings api = rule_of("api", "1/h", {}, by_key);
  start({api});
  call_with({"a", "b"});
  api.dry_run = true;
  reload({api});
  call_with({"a", "b"});
  EXPECT_NE(ended.at(0).objection, "");
  EXPECT_TRUE(ended.at(1).is_admitted);
  EXPECT_EQ(count(0, app::rule::would_refuse), 1);
}

TEST_F(engine_test, a_dry_rule_counts_what_the_live_one_does_waits_included) {
  app::rule_settings dry = rule_of("dry", "5/s", 1s);
  dry.dry_run = true;
  start({dry});
  call(5);
  EXPECT_EQ(admitted(), 5);
  time.run_for(10s);
  EXPECT_EQ(count(0, app::rule::would_refuse), 0);
  call(10);
  time.run_for(10s);
  EXPECT_EQ(count(0, app::rule::admitted), 5 + 6);
  EXPECT_EQ(count(0, app::rule::would_refuse), 4);
}

TEST_F(engine_test, waiters_go_on_under_the_new_rules_when_theirs_is_removed) {
  start({rule_of("slow", "1/min", 1h)});
  call(6);
  time.run_for(1s);
  reload({rule_of("other", "10/s", 1s)});
  time.run_for(1s);
  EXPECT_EQ(admitted(), 2);  // the rest have waited for as long as the new rule allows
  reload({rule_of("slow", "1/min", 1h)});
  call(6);
  reload({});
  time.run_for({});
  EXPECT_EQ(admitted(), 2 + 6);
}

TEST_F(engine_test, a_reload_that_leaves_their_rule_alone_keeps_waiters_in_their_places) {
  app::rule_settings other = rule_of("other", "1/h");
  other.path = "/other";
  start({rule_of("slow", "1/s", 10s)}, 5ms);
  call(5);
  time.run_for(1500ms);
  const std::size_t asked_before = shared->link->script_calls();
  reload({other, rule_of("slow", "1/s", 10s)});
  EXPECT_EQ(count(1, app::rule::waiting), 3);
  time.run_for(5s);
  EXPECT_EQ(admitted(), 5);
  EXPECT_EQ(shared->link->script_calls() - asked_before, 3);
  EXPECT_EQ(count(1, app::rule::waiting), 0);
}

TEST_F(engine_test, one_that_is_abandoned_gives_up_its_place_uncharged) {
  start({rule_of("slow", "1/s", 10s)});
  call();
  const std::shared_ptr leaver = call_with({"k"});
  call();
  leaver->admission.abandon();
  time.run_for(5s);
  ASSERT_EQ(ended.size(), 3);
  EXPECT_FALSE(ended[1].is_admitted);
  EXPECT_EQ(ended[2].at, 1s);
}

}  // namespace
}  // namespace dripgate::testing
