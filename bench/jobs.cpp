// bench_jobs JOBS [PORT]: empty jobs a second under a rate, eight places in flight and ten
// priorities, as peers/bottleneck.js does. With a port, the limits are in that Redis.
#include <dripgate/redis/limiter.hpp>
#include <dripgate/throttle.hpp>

#include "measure.hpp"

namespace asio = boost::asio;
using namespace std::chrono_literals;

int main(int argc, char** argv) {
  const std::size_t jobs = std::stoul(argv[1]);
  const std::vector policies = dripgate::parse_policies("1G/h fixed-window; 8 in-flight");
  std::optional<dripgate::redis::store> store;
  if (argc > 2)
    store.emplace("redis://127.0.0.1:" + std::string{argv[2]},
                  dripgate::redis::store_options{.timeout = 10s});
  const dripgate::limiter_set limits =
      store ? dripgate::redis::make_limiter_set(*store, "bench", policies)
            : dripgate::limiter_set{policies};
  dripgate::throttle pace{limits.at(0), limits.at(1)};
  const auto demand_of = [](std::size_t job) {
    return dripgate::demand{"vendor"}.with_priority(static_cast<int>(job % 10));
  };

  auto start = bench::clock::now();
  std::vector<std::future<void>> results(jobs);
  for (std::size_t job = 0; job < jobs; ++job) results[job] = pace.submit([] {}, demand_of(job));
  for (std::future<void>& each : results) each.get();
  bench::report("futures", static_cast<double>(jobs) / bench::seconds_since(start));

  start = bench::clock::now();
  asio::io_context io{1};
  for (std::size_t job = 0; job < jobs; ++job) {
    co_spawn(io, pace.wrap([] {}, demand_of(job))(), [](const std::exception_ptr& fault) {
      if (fault) std::rethrow_exception(fault);
    });
  }
  io.run();
  bench::report("coroutines", static_cast<double>(jobs) / bench::seconds_since(start));
}
