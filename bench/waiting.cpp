// The throttle on the real clock, through a thread, a coroutine and futures; or, given a number,
// its queue with that many waiters.
#include <algorithm>
#include <deque>
#include <functional>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/detached.hpp>

#include <dripgate/throttle.hpp>

#include "measure.hpp"

namespace asio = boost::asio;
using namespace std::chrono_literals;

namespace {

using times = std::vector<dripgate::instant>;

// Each way notes the time of every release, and returns when it began to ask.

dripgate::instant by_thread(const dripgate::token_bucket& policy, times& released) {
  dripgate::throttle pace{policy};
  const dripgate::instant start = dripgate::default_clock::now();
  for (dripgate::instant& time : released) {
    pace.acquire();
    time = dripgate::default_clock::now();
  }
  return start;
}

asio::awaitable<void> await_each(dripgate::throttle& pace, times& released) {
  for (dripgate::instant& time : released) {
    co_await pace.async_acquire(1, asio::use_awaitable);
    time = dripgate::default_clock::now();
  }
}

dripgate::instant by_coroutine(const dripgate::token_bucket& policy, times& released) {
  asio::io_context io{1};
  dripgate::throttle pace{policy, {.executor = io.get_executor()}};
  asio::co_spawn(io, await_each(pace, released), asio::detached);
  const dripgate::instant start = dripgate::default_clock::now();
  io.run();
  return start;
}

dripgate::instant by_future(const dripgate::token_bucket& policy, times& released) {
  dripgate::throttle pace{policy};
  std::deque<std::future<void>> ahead;
  const dripgate::instant start = dripgate::default_clock::now();
  for (dripgate::instant& time : released) {
    ahead.push_back(pace.submit([&time] { time = dripgate::default_clock::now(); }));
    if (ahead.size() < 10'000) continue;
    ahead[5000].wait();
    ahead.erase(ahead.begin(), ahead.begin() + 5000);
  }
  for (const auto& job : ahead) job.wait();
  std::ranges::sort(released);
  return start;
}

void measure_rate(const std::string& way, auto run, std::uint64_t rate) {
  times released((2 * rate) + 1);
  const double cpu = bench::cpu_seconds();
  const dripgate::instant start = run(dripgate::token_bucket{rate, 1s}, released);
  const double seconds = std::chrono::duration<double>{released.back() - released.front()}.count();
  const std::string name = way + ' ' + std::to_string(rate);
  bench::report(name + " share", 100 * 2 / seconds);
  bench::report(name + " cpu", 100 * (bench::cpu_seconds() - cpu) / seconds);

  // The first release is not before `start`, so by the promise none is ahead of this schedule.
  std::vector<double> late_us;
  for (std::size_t i = 0; i < released.size(); ++i) {
    const std::chrono::duration<double, std::micro> due{1e6 * static_cast<double>(i) /
                                                        static_cast<double>(rate)};
    if (released[i] - start < due - 1ms) throw std::logic_error{name + " went above the promise"};
    late_us.push_back((released[i] - start - due) / 1us);
  }
  std::ranges::sort(late_us);
  bench::report(name + " late", late_us[late_us.size() / 2]);
}

void measure_queue(std::size_t waiters) {
  asio::io_context io{1};
  dripgate::throttle pace{dripgate::token_bucket{1, 1h},
                          {.executor = io.get_executor(), .max_waiters = 2 * waiters}};
  std::size_t ended = 0;
  const auto on_end = [&ended](boost::system::error_code /*error*/) { ++ended; };
  const double before = bench::resident_bytes();
  bench::report("enqueue", bench::time_each(waiters, [&](std::size_t) {
                  return pace.async_acquire(1, on_end), true;
                }));
  bench::report("bytes", (bench::resident_bytes() - before) / static_cast<double>(waiters));
  std::vector<asio::cancellation_signal> signals(5000);
  for (auto& signal : signals)
    pace.async_acquire(1, asio::bind_cancellation_slot(signal.slot(), on_end));
  bench::report("cancel", bench::time_each(signals.size(), [&](std::size_t i) {
                  return signals[i * 2333 % signals.size()].emit(asio::cancellation_type::total),
                         true;
                }));
  pace.close();
  io.run();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) return measure_queue(std::stoul(argv[1])), 0;
  dripgate::throttle roomy{dripgate::token_bucket{1'000'000, 1s, 1'000'000'000}};
  bench::report("no wait",
                bench::time_each(10'000'000, [&](std::size_t) { return roomy.acquire(), true; }));
  for (const std::uint64_t rate : {100U, 10'000U, 1'000'000U}) {
    measure_rate("thread", by_thread, rate);
    measure_rate("coroutine", by_coroutine, rate);
    measure_rate("future", by_future, rate);
  }
}
