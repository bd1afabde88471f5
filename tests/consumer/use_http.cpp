#include <dripgate/dripgate.hpp>
#include <dripgate/http/limit.hpp>

int main() {
  dripgate::limiter limit{dripgate::parse_policy("0/s")};
  return dripgate::http::verdict{limit.try_acquire()}.status() == 429 ? 0 : 1;
}
