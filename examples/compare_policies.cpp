// Sends the same calls through each policy, and prints the millisecond of each, with + if admitted.
#include <iostream>

#include <dripgate/dripgate.hpp>

int main() {
  for (const char* text :
       {"5/s burst 5", "5/s sliding-log", "5/s fixed-window", "5/s sliding-window"}) {
    dripgate::manual_clock clock;
    dripgate::limiter limit{dripgate::parse_policy(text), clock};
    std::cout << text;
    // A rush across the edge of a window, a pause, and then steady overload.
    for (int ms = 750; ms < 6000; ms += ms < 1400 ? 50 : 100) {
      if (ms > 1400 && ms < 3400) continue;
      clock.set(dripgate::instant{std::chrono::milliseconds{ms}});
      std::cout << '\t' << (limit.try_acquire() ? '+' : '-') << ms;
    }
    std::cout << '\n';
  }
}
