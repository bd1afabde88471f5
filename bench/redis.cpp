// bench_redis PORT POLICY|peer KEYS CALLS [IN_FLIGHT]: 64 calls in flight, unless given.
// bench_redis PORT: lone calls.
// bench_redis PORT POLICY: how many waiters a second a long queue releases.
// The peer is a token-bucket script for each decision, pipelined through hiredis.
#include <hiredis/hiredis.h>

#include <algorithm>
#include <random>
#include <thread>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/io_context.hpp>

#include <dripgate/redis/limiter.hpp>
#include <dripgate/throttle.hpp>

#include "measure.hpp"

namespace asio = boost::asio;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t in_flight = 64;

class peer {
 public:
  explicit peer(int port) : link_{redisConnect("127.0.0.1", port), redisFree} {
    redisAppendCommand(link_.get(), "SCRIPT LOAD %s", R"(
      local time = redis.call('TIME')
      local now = time[1] * 1000000 + time[2]
      local full = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, now) + ARGV[1]
      if full - now > ARGV[1] * ARGV[2] then return {0, full - now} end
      redis.call('SET', KEYS[1], full, 'PX', math.ceil((full - now) / 1000))
      return {1, full - now})");
    script_ = receive();
  }

  void send(const std::string& key) {
    redisAppendCommand(link_.get(), "EVALSHA %s 1 %s 60000000 10000000", script_.c_str(),
                       key.c_str());
  }

  std::string receive() {
    void* raw = nullptr;
    redisGetReply(link_.get(), &raw);
    const std::unique_ptr<redisReply, void (*)(void*)> reply{static_cast<redisReply*>(raw),
                                                             freeReplyObject};
    if (!reply || reply->type == REDIS_REPLY_ERROR)
      throw std::runtime_error{"the peer's script failed"};
    return {reply->str == nullptr ? "" : reply->str};
  }

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> link_;
  std::string script_;
};

/// Keeps `width` calls in flight on the caller's own thread. Gives nanoseconds for each call.
double time_async(const std::string& url, const std::string& policy, std::size_t width,
                  std::size_t calls, const auto& next_key) {
  asio::io_context io{1};
  dripgate::redis::store store{url, {.timeout = 10s, .executor = io.get_executor()}};
  dripgate::redis::limiter limit{store, "bench", dripgate::parse_policy(policy)};
  std::size_t started = 0;
  std::function<void()> call = [&] {
    if (started++ >= calls) return store.close();
    limit.async_try_acquire(next_key(), 1,
                            asio::bind_executor(io, [&](auto error, const auto& /*answer*/) {
                              if (error) throw boost::system::system_error{error};
                              call();
                            }));
  };
  const auto start = bench::clock::now();
  for (std::size_t i = 0; i < width; ++i) call();
  io.run();
  return bench::seconds_since(start) * 1e9 / static_cast<double>(calls);
}

void measure_lone_calls(int port, const std::string& url) {
  constexpr std::size_t calls = 20'000;
  const std::string policy = "1/min burst 10M";
  peer bare{port};
  bench::report("bare", bench::time_each(calls, [&](std::size_t) {
                  return bare.send("lone"), bare.receive().empty();
                }));
  bench::report("async", time_async(url, policy, 1, calls, [] { return "lone"; }));
  dripgate::redis::store store{url, {.timeout = 10s}};
  dripgate::redis::limiter limit{store, "bench", dripgate::parse_policy(policy)};
  bench::report("blocking",
                bench::time_each(calls, [&](std::size_t) { return limit.try_acquire("lone"); }));
}

void measure_waiting(const std::string& url, const std::string& policy) {
  dripgate::redis::store store{url, {.timeout = 1s}};
  dripgate::redis::limiter limit{store, "bench", dripgate::parse_policy(policy)};
  std::atomic<std::size_t> released = 0;
  dripgate::throttle pace{limit};
  for (int waiter = 0; waiter < 100'000; ++waiter) {
    pace.async_acquire(1, [&](boost::system::error_code error) { released += error ? 0 : 1; });
  }
  std::this_thread::sleep_for(2s);  // for the burst to pass
  const std::size_t before = released;
  const auto start = bench::clock::now();
  std::this_thread::sleep_for(4s);
  bench::report("rate", static_cast<double>(released - before) / bench::seconds_since(start));
  std::_Exit(std::fflush(stdout));
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const int port = std::stoi(arguments.at(1));
  const std::string url = "redis://127.0.0.1:" + arguments[1];
  if (argc == 2) return measure_lone_calls(port, url), 0;
  if (argc == 3) return measure_waiting(url, arguments[2]), 0;

  const std::size_t keys = std::stoul(arguments.at(3));
  const std::size_t calls = std::stoul(arguments.at(4));
  std::mt19937_64 random{std::random_device{}()};
  const auto next_key = [&] { return "customer-" + std::to_string(random() % keys); };
  if (arguments[2] != "peer") {
    const std::size_t width = argc > 5 ? std::stoul(arguments[5]) : in_flight;
    return bench::report("ns", time_async(url, arguments[2], width, calls, next_key)), 0;
  }

  peer script{port};
  bench::report("ns", bench::time_each(calls / in_flight, [&](std::size_t) {
                        for (std::size_t i = 0; i < in_flight; ++i) script.send(next_key());
                        for (std::size_t i = 0; i < in_flight; ++i) script.receive();
                        return true;
                      }) / in_flight);
}
