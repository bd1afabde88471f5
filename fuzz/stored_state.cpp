// Puts the input into a real Redis as a key's state or its notes, and asks about that key. The
// first byte chooses the policy, and by its top bit the notes.
#include <array>

#include "redis/server.hpp"
#include "target.hpp"

using namespace std::chrono_literals;

void fuzz(std::string_view input) {
  constexpr std::array policies{"5/s burst 5",      "5/s sliding-log",
                                "5/s fixed-window", "5/1500ns sliding-window",
                                "5/month",          "5 in-flight"};
  constexpr std::size_t entry_bytes = 24;
  static const dripgate::testing::redis_server server;
  static dripgate::redis::store store{server.url(), {.timeout = 10s, .refusal_memory = 0s}};
  if (input.empty()) return;
  const auto choice = static_cast<unsigned char>(input[0]);
  const auto policy = dripgate::parse_policy(policies.at(choice % policies.size()));
  input.remove_prefix(1);

  const std::string_view kind = choice < 128 ? policy.name() : "notes";
  const std::string key = "dripgate:a:" + std::string{kind} + ":{ba7816bf8f01cfea414140de5dae2223}";
  std::vector<std::string> write{"SET", key, std::string{input}};
  if (kind == dripgate::sliding_log::name) {
    write = {"RPUSH", key};
    for (std::size_t at = 0; at < input.size(); at += entry_bytes)
      write.emplace_back(input.substr(at, entry_bytes));
  }
  dripgate::redis::limiter limit{store, "a", policy};
  server.run({"FLUSHALL"});
  server.run(write);

  for (int call = 0; call < 2; ++call) {
    std::error_code error;
    const dripgate::decision answer =
        policy.counts_places() ? limit.peek("abc", 2, error) : limit.try_acquire("abc", 2, error);
    require(!error || error == dripgate::errc::store_state_unreadable,
            "a bad state looks like an outage");
    require(answer.remaining() <= 5 && answer.retry_after() >= 0s, "a decision is out of range");
  }
}
