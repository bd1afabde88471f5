// One of several processes on a shared limit, for some seconds.
// bench_leases PORT POLICY TERM_MS hot RATE: blocking calls on one key; a rate of 0 is flat out.
// bench_leases PORT POLICY TERM_MS zipf KEYS: 64 calls in flight.
#include <map>
#include <thread>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/io_context.hpp>

#include <dripgate/redis/limiter.hpp>

#include "keys.hpp"

namespace asio = boost::asio;
using namespace std::chrono_literals;

namespace {

constexpr auto length = 5s;

/// On a clock that all processes share.
std::int64_t millisecond(bench::clock::time_point time) { return time.time_since_epoch() / 1ms; }

/// Reports the admissions of each millisecond twice: by when the calls began, and when they ended.
void call_one_key(dripgate::redis::limiter& limit, double rate) {
  constexpr std::uint64_t calls_between_readings = 100;
  std::map<std::int64_t, double> begun;
  std::map<std::int64_t, double> ended;
  std::uint64_t calls = 0;
  const auto start = bench::clock::now();
  for (auto before = start; before < start + length; before = bench::clock::now()) {
    if (rate > 0 && static_cast<double>(calls) > rate * bench::seconds_since(start)) {
      std::this_thread::sleep_for(200us);
      continue;
    }
    int admitted = 0;
    for (std::uint64_t i = 0; i < calls_between_readings; ++i) {
      admitted += limit.try_acquire("customer-1") ? 1 : 0;
    }
    calls += calls_between_readings;
    if (admitted == 0) continue;
    begun[millisecond(before)] += admitted;
    ended[millisecond(bench::clock::now())] += admitted;
  }
  bench::report("rate", static_cast<double>(calls) / bench::seconds_since(start));
  for (const auto& [at, count] : begun) bench::report("begun " + std::to_string(at), count);
  for (const auto& [at, count] : ended) bench::report("ended " + std::to_string(at), count);
}

void call_many_keys(asio::io_context& io, dripgate::redis::limiter& limit, std::size_t keys) {
  std::mt19937_64 random{std::random_device{}()};
  std::map<std::uint64_t, double> refused;
  std::size_t calls = 0;
  int in_flight = 64;
  const auto end = bench::clock::now() + length;
  std::function<void()> call = [&] {
    if (bench::clock::now() >= end) return --in_flight == 0 ? io.stop() : void();
    ++calls;
    const std::uint64_t rank = bench::zipf_rank(keys, random);
    const auto note = [&, rank](auto error, const dripgate::decision& answer) {
      if (error) throw boost::system::system_error{error};
      if (!answer) ++refused[rank];
      call();
    };
    limit.async_try_acquire("customer-" + std::to_string(rank), 1, asio::bind_executor(io, note));
  };
  for (int started = 0; started < 64; ++started) call();
  io.run();
  bench::report("calls", static_cast<double>(calls));
  bench::report("coldest refused",
                refused.empty() ? 0 : static_cast<double>(refused.rbegin()->first + 1));
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const bool is_hot = arguments.at(4) == "hot";
  asio::io_context io{1};
  dripgate::redis::store_options options{.timeout = 10s, .replicas = 3};
  if (!is_hot) options.executor = io.get_executor();
  dripgate::redis::store store{"redis://127.0.0.1:" + arguments[1], options};
  dripgate::redis::limiter limit{store,
                                 "bench",
                                 dripgate::parse_policy(arguments[2]),
                                 {.lease = 1ms * std::stoi(arguments[3])}};
  if (is_hot) return call_one_key(limit, std::stod(arguments.at(5))), 0;
  call_many_keys(io, limit, std::stoul(arguments.at(5)));
}
