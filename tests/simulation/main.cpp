// simulation FIRST_SEED SEEDS [SECONDS]: plays the seeds in turn, for at most that long, and stops
// at the fifth that breaks the promise.
#include <iostream>
#include <string>
#include <vector>

#include "redis/server.hpp"
#include "simulation/history.hpp"

int main(int argc, char** argv) {
  using namespace dripgate::testing;
  using clock = std::chrono::steady_clock;
  const std::vector<std::string> arguments(argv, argv + argc);
  if (argc < 3) {
    std::cerr << "usage: simulation FIRST_SEED SEEDS [SECONDS]\n";
    return 2;
  }
  const std::uint64_t first = std::stoull(arguments[1]);
  const std::uint64_t end = first + std::stoull(arguments[2]);
  const auto stop =
      argc > 3 ? clock::now() + std::stoi(arguments[3]) * 1s : clock::time_point::max();

  const redis_server server;
  std::uint64_t seed = first;
  std::size_t calls = 0;
  int failures = 0;
  for (; seed < end && failures < 5 && clock::now() < stop; ++seed) {
    const plan drawn = plan::draw(seed);
    std::cerr << "\rseed " << seed << ' ';  // so that a crash names its seed too
    const std::vector found = breaches(drawn, play(drawn, server.port()));
    calls += drawn.calls.size();
    if (found.empty()) continue;
    ++failures;
    std::cout << "\nseed " << seed << " breaks the promise: " << drawn.in_words() << '\n';
    for (const std::string& each : found) std::cout << "  " << each << '\n';
  }
  std::cout << "\nseeds " << first << " to " << seed - 1 << ": " << calls << " calls, " << failures
            << " failures\n";
  return failures == 0 ? 0 : 1;
}
