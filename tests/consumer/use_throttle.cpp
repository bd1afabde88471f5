#include <dripgate/throttle.hpp>

int main() {
  dripgate::throttle pace{dripgate::parse_policy("100/s")};
  pace.acquire();
  return pace.submit([] { return 42; }).get() == 42 ? 0 : 1;
}
