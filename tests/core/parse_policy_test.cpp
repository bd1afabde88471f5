#include <string>
#include <utility>

#include <gmock/gmock.h>

#include <dripgate/policy/parse_policy.hpp>

#include "support/rejected.hpp"

namespace dripgate {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using pairs = std::initializer_list<std::pair<std::string, std::string>>;

TEST(parse_policy, reads_what_people_type_and_prints_what_it_reads) {
  for (const auto& [typed, printed] : pairs{
           {"10/s", "10/s"},
           {"\uFEFF 10 / S  BURST=20\r\n", "10/s burst 20"},
           {"10/s, burst 1", "10/s burst 1"},
           {"100 per 5 minutes", "100/5min"},
           {"100\u00A0requests a Minute", "100/min"},
           {"100/5m", "100/5min"},
           {"17/30s", "17/30s"},
           {"0.5/s", "1/2s"},
           {"2.50/s", "5/2s"},
           {"1/1.5s", "1/1500ms"},
           {"1/250\u00B5s", "1/250us"},
           {"2Hz", "2/s"},
           {"10r/s", "10/s"},
           {"60 rpm", "60/min"},
           {"10k/s burst 1.5K", "10000/s burst 1500"},
           {"1M/s", "1000000/s"},
           {"1_000/h", "1000/h"},
           {"10MB/s", "10MB/s"},
           {"4 MiB/s burst 64KiB", "4MiB/s burst 64KiB"},
           {"UNLIMITED", "unlimited"},
           {"0/s", "0/s"},
           {"5/s token bucket burst 2", "5/s burst 2"},
           {"100/min sliding-log", "100/min sliding-log"},
           {"1000/day Fixed_Window", "1000/day fixed-window"},
           {"1/week sliding window", "1/7day sliding-window"},
           {"10k/month", "10000/month calendar"},
           {"1000/month fixed-window", "1000/month calendar"},
           {"5 per 1 Week, calendar", "5/week calendar"},
           {"5/day calendar", "5/day calendar"},
           {"8 in-flight", "8 in-flight"},
           {"8 requests In Flight", "8 in-flight"},
           {"8 concurrent", "8 in-flight"},
           {"8 in 5s", "8/5s"},
           {"90k tpm", "90000/min sliding-log"},
           {"90K TPM burst 1k", "90000/min burst 1000"},
           {"10/s; burst 20;", "10/s burst 20"},
           {"1000G/366days", "1000000000000/366day"},
       }) {
    const any_policy policy = parse_policy(typed);
    EXPECT_EQ(to_string(policy), printed);
    EXPECT_EQ(parse_policy(printed), policy);
  }
}

TEST(parse_policy, shows_the_fix_for_what_is_wrong_or_ambiguous) {
  for (const auto& [typed, hint] : pairs{
           {"1,000/s", "write 1000"},
           {"1.000/s", "write 1000"},
           {"0,5/s", "0.5"},
           {"100", "100/s"},
           {"10Mb/s", "10MB"},
           {"1m/s", "1M"},
           {"", "10/s"},
           {"nan/s", "10/s"},
           {"-1/s", "10/s"},
           {"1/0s", "1 microsecond"},
           {"1/month sliding-log", "30days"},
           {"1k/month burst 5", "1k/month calendar"},
           {"1/3 months", "30days"},
           {"5/h calendar", "fixed-window"},
           {"90k tpx", "90k/s"},
           {"1.5 in-flight", "whole"},
           {"1/s; 2/min", "2 limits"},
           {"1/s, 2/min", "; between"},
           {"1/s and 2/min", "; between"},
           {"1/367days", "366 days"},
           {"1/5", "unit of time"},
           {"1/s burst 0", "from 1"},
           {"1/s burst", "burst 20"},
           {"1/s burst 1.5", "whole"},
           {"1/s burst 1 burst 2", "unexpected"},
           {"1/s leaky", "sliding-log"},
           {"1/s sliding-log burst 5", "remove"},
           {"0.5/s sliding-log", "1/2s"},
           {"1000000000001/s", "10^12"},
           {"9999999999999999999G/s", "10^12"},
           {"99999999999999999999/s", "19 digits"},
           {"1/day burst 1M", "100 years"},
       }) {
    const std::string& text = typed;
    EXPECT_THAT([&] { parse_policy(text); }, ThrowsMessage<std::invalid_argument>(HasSubstr(hint)))
        << text;
  }
}

TEST(parse_policy, names_a_mistyped_word_and_the_nearest) {
  EXPECT_REJECTED(R"("brust"; did you mean burst?)", parse_policy("10/s brust 20"));
  EXPECT_REJECTED(R"("slidng-log"; did you mean sliding-log?)", parse_policy("10/s slidng-log "));
  EXPECT_REJECTED(R"("mni"; did you mean min?)", parse_policy("100/mni"));
  EXPECT_REJECTED(R"("unlimted"; did you mean unlimited?)", parse_policy("unlimted"));
}

TEST(parse_policy, remembers_bytes_and_a_typed_burst) {
  EXPECT_TRUE(parse_policy("1kB/s").counts_bytes());
  EXPECT_FALSE(parse_policy("1k/s").counts_bytes());
  EXPECT_TRUE(parse_policy("1/s burst 1").burst_typed());
  EXPECT_FALSE(parse_policy("1/s").burst_typed());
}

TEST(parse_policies, reads_limits_that_semicolons_join) {
  EXPECT_THAT(parse_policies("100/day sliding-log;2 per second; burst 3 ; 4 in-flight; unlimited"),
              ::testing::ElementsAre(sliding_log{100, 24h}, token_bucket{2, 1s, 3}, in_flight{4},
                                     token_bucket::unlimited()));
  EXPECT_REJECTED("expected a rate", parse_policies("1/s;; 2/s"));
  EXPECT_REJECTED("expected a rate", parse_policies(";"));
}

TEST(parse_duration, needs_a_unit_except_for_zero) {
  EXPECT_EQ(parse_duration("1.5 Minutes"), 90s);
  EXPECT_EQ(parse_duration("0"), 0s);
  EXPECT_THROW(parse_duration("2"), std::invalid_argument);
}

TEST(describe, says_what_a_policy_allows) {
  EXPECT_EQ(describe(parse_policy("100/min")),
            "one every 600 ms; add `burst 20` to allow several at once");
  EXPECT_EQ(describe(parse_policy("3/s burst 9")), "up to 9 at once, then one every 333.3 ms");
  EXPECT_EQ(describe(parse_policy("5/2day sliding-log")), "at most 5 in any 2 days");
}

}  // namespace
}  // namespace dripgate
