#include <dripgate/redis/limiter.hpp>

int main() {
  dripgate::redis::store store{"unix:///nonexistent"};
  dripgate::redis::limiter limit{store, "name", dripgate::parse_policy("1/s")};
  std::error_code error;
  return !limit.try_acquire("key", 1, error) && error == dripgate::errc::store_unreachable ? 0 : 1;
}
