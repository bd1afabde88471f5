#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <dripgate/dripgate.hpp>
#include <dripgate/http/limit.hpp>

#include "support/rejected.hpp"

namespace dripgate::http {
namespace {

using namespace std::chrono_literals;
using headers = std::map<std::string, std::string>;

headers headers_of(const verdict& result) {
  headers all;
  result.for_each_header([&](auto name, auto value) { all.emplace(name, value); });
  return all;
}

TEST(verdict, carries_the_drafts_headers) {
  manual_clock clock;
  limiter limit{token_bucket{100, 1min}, clock};
  headers expected{{"RateLimit", R"("default";r=0;t=1)"},
                   {"RateLimit-Policy", R"("default";q=100;w=60)"}};
  EXPECT_EQ(headers_of(verdict{limit.try_acquire()}), expected);
  const verdict refused{limit.try_acquire()};
  expected["Retry-After"] = "1";
  EXPECT_EQ(headers_of(refused), expected);
  EXPECT_EQ(refused.status(), 429);
}

TEST(verdict, retry_after_is_rounded_up_and_never_zero) {
  manual_clock clock;
  limiter limit{token_bucket{1, 2s}, clock};
  EXPECT_TRUE(limit.try_acquire());
  for (const auto& [time, wait] : {std::pair{0ms, "2"}, {500ms, "2"}, {1s, "1"}, {1800ms, "1"}}) {
    clock.set(instant{time});
    EXPECT_EQ(headers_of(verdict{limit.try_acquire()})["Retry-After"], wait);
  }
}

TEST(verdict, scales_the_policy_to_whole_seconds) {
  for (const auto& [text, quota] : {std::pair{"10/100ms", ";q=100;w=1"},
                                    {"1/1500ms", ";q=2;w=3"},
                                    {"1/333333333ns", ";q=3;w=1"},
                                    {"1000G/us", ";q=999999999999999;w=1"}}) {
    EXPECT_EQ(headers_of(verdict{limiter{parse_policy(text)}.peek(), ""})["RateLimit-Policy"],
              std::string{"\"\""} + quota);
  }
}

TEST(verdict, promises_no_retry_for_a_cost_that_never_fits) {
  const verdict refused{limiter{token_bucket{0, 1s}}.try_acquire()};
  EXPECT_EQ(refused.status(), 429);
  EXPECT_FALSE(headers_of(refused).contains("Retry-After"));
}

TEST(verdict, lists_each_limit_and_keeps_names_as_text) {
  manual_clock clock;
  limiter quick{token_bucket{1, 1s}, clock};
  limiter slow{token_bucket{1, 1min}, clock};
  charges wanted{slow.claim(), "a\"\r\n"};
  wanted.add(quick.claim(), "b");
  verdict result;
  wanted.decide(result);
  result.clear();
  wanted.decide(result);
  EXPECT_EQ(headers_of(result)["RateLimit"], "\"a\\\"?\?\";r=0;t=60, \"b\";r=0;t=1");
  EXPECT_EQ(headers_of(result)["Retry-After"], "60");
}

class fake_request final : public request_view {
 public:
  fake_request(std::string_view peer, std::vector<std::string_view> lines)
      : peer_{peer}, lines_{std::move(lines)} {}

  address peer() const override { return address::parse(peer_).value_or(address{}); }
  std::vector<std::string_view> header_lines(std::string_view /*name*/) const override {
    return lines_;
  }
  std::string_view method() const override { return "GET"; }
  std::string_view target() const override { return "/"; }

 private:
  std::string_view peer_;
  std::vector<std::string_view> lines_;
};

std::string key_behind_proxy(std::vector<std::string_view> forwarded) {
  return by_address{.trusted_proxies = {"10.0.0.0/8"}}(
      fake_request{"10.0.0.1", std::move(forwarded)});
}

std::string key_of_peer(std::string_view peer) { return by_address{}(fake_request{peer, {}}); }

TEST(by_address, takes_the_rightmost_address_that_is_not_a_trusted_proxy) {
  const std::string client = key_of_peer("203.0.113.7");
  EXPECT_EQ(key_behind_proxy({"192.0.2.1, 203.0.113.7"}), client);
  EXPECT_EQ(key_behind_proxy({"192.0.2.2", "203.0.113.7,,10.1.1.1", "10.2.2.2"}), client);
  EXPECT_EQ(by_address{}(fake_request{"203.0.113.7", {"192.0.2.1"}}), client);
  EXPECT_NE(key_of_peer("203.0.113.8"), client);
}

TEST(by_address, one_client_is_one_key_however_it_is_spelled) {
  for (const char* spelling :
       {"203.0.113.7:4711", " \"203.0.113.7\" ", "::ffff:203.0.113.7", "::FFFF:cb00:7107",
        "[::ffff:203.0.113.7]:80", "::ffff:203.0.113.7:80", "64:ff9b::203.0.113.7",
        "2002:cb00:7107:1::1"}) {
    EXPECT_EQ(key_behind_proxy({spelling}), key_of_peer("203.0.113.7")) << spelling;
  }
  for (const char* spelling : {"2001:DB8:0:0::1", "2001:db8::2", "[2001:db8::1]:443",
                               "2001:db8::1%eth0.5", "2001:db8:0:ff::"}) {
    EXPECT_EQ(key_behind_proxy({spelling}), key_of_peer("2001:db8::1")) << spelling;
  }
  EXPECT_NE(key_of_peer("2001:db8:0:100::"), key_of_peer("2001:db8::1"));
  EXPECT_NE(key_of_peer("2001:db8:1::1"), key_of_peer("2001:db8::1"));
}

TEST(by_address, a_malformed_entry_counts_against_the_proxy_that_passed_it) {
  for (const char* value : {"", "unknown", "192.0.2.1, junk", "1.2.3", "010.1.1.1", "[::1", ","}) {
    EXPECT_EQ(key_behind_proxy({value}), key_of_peer("10.0.0.1")) << value;
  }
}

TEST(by_header, falls_back_to_the_address_and_rejects_a_repeat) {
  const by_header key{"X-Api-Key"};
  EXPECT_EQ(key(fake_request{"192.0.2.1", {" abc "}}), "abc");
  EXPECT_EQ(key(fake_request{"192.0.2.1", {}}), key_of_peer("192.0.2.1"));
  EXPECT_EQ(key(fake_request{"192.0.2.1", {" "}}), key_of_peer("192.0.2.1"));
  EXPECT_NE(key(fake_request{"192.0.2.9", {"192.0.2.1"}}), key_of_peer("192.0.2.1"));
  EXPECT_THROW(key(fake_request{"192.0.2.1", {"a", "a"}}), bad_request);
}

TEST(middleware, a_limiter_and_a_key_go_together) {
  limiter plain{token_bucket{1, 1s}};
  keyed_limiter keyed{token_bucket{1, 1s}};
  const auto handler = [] {};
  EXPECT_REJECTED("by_address{}", limit(keyed, handler));
  EXPECT_REJECTED("keyed_limiter", limit(plain, by_address{}, handler));
}

TEST(middleware, null_pointers_and_a_name_that_no_header_has_are_rejected) {
  limiter plain{token_bucket{1, 1s}};
  const char* const unset = nullptr;
  void (*const no_handler)() = nullptr;
  EXPECT_REJECTED("null pointer", limit(plain, no_handler));
  EXPECT_REJECTED("null pointer", charges{plain.claim(), unset});
  EXPECT_REJECTED("null pointer", network{unset});
  EXPECT_REJECTED("null pointer", address::parse(unset));
  EXPECT_REJECTED("empty", limit(plain, std::function<void()>{}));
  keyed_limiter keyed{token_bucket{1, 1s}};
  EXPECT_REJECTED("bare name", limit(keyed, by_header{}, [] {}));
  EXPECT_REJECTED("bare name", by_header{"X-Api-Key:"}(fake_request{"192.0.2.1", {}}));
}

TEST(middleware, charges_keep_their_names) {
  limiter plain{token_bucket{1, 1s}};
  std::string name(40, 'a');
  charges wanted{plain.claim(), name};
  name.assign(40, 'b');
  verdict result;
  wanted.decide(result);
  EXPECT_EQ(headers_of(result)["RateLimit-Policy"], '"' + std::string(40, 'a') + "\";q=1;w=1");
}

TEST(network, rejects_what_is_not_one) {
  for (const char* text :
       {"", "10.0.0.0/33", "10.0.0.0/", "::/129", "10/8", "10.0.0.0/-1", "host"}) {
    EXPECT_THROW(network{text}, std::invalid_argument) << text;
  }
  EXPECT_EQ(network{" 10.1.2.3 / 8"}.to_string(), "10.0.0.0/8");
}

TEST(verdict, holds_a_requests_place_in_flight_until_it_is_cleared) {
  limiter places{in_flight{1}};
  verdict first;
  verdict second;
  charges{places.claim()}.decide(first);
  charges{places.claim()}.decide(second);
  EXPECT_EQ(second.status(), 429);
  std::string fields;
  first.for_each_header([&](auto /*name*/, std::string_view value) { fields += value; });
  EXPECT_EQ(fields, R"("default";r=0"default";q=1;qu="concurrent-requests")");
  first.clear();
  EXPECT_TRUE(places.peek());
}

}  // namespace
}  // namespace dripgate::http
