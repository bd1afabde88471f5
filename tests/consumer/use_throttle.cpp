#include <dripgate/throttle.hpp>

int main() {
  // One limiter that the library makes, and one that this program does.
  dripgate::limiter own{dripgate::parse_policy("100/s")};
  dripgate::throttle pace{dripgate::parse_policy("100/s"), own};
  pace.acquire();
  own.set_policy(dripgate::parse_policy("200/s"));
  pace.set_policy(own.policy(), 0);
  return pace.submit([] { return 42; }).get() == 42 ? 0 : 1;
}
