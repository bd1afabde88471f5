// Logs at most one line in 100 ms, however often the fault recurs, and says how many it left out.
#include <iostream>
#include <thread>

#include <dripgate/dripgate.hpp>

using namespace std::chrono_literals;

int main() {
  dripgate::sampler thin{100ms};
  for (int attempt = 0; attempt < 300; ++attempt) {
    if (const dripgate::sample taken = thin.try_sample()) {
      std::cout << "the disk is full (" << taken.skipped << " like this left out)\n";
    }
    std::this_thread::sleep_for(1ms);
  }
  std::cout << thin.skipped() << " left out at the end\n";
}
