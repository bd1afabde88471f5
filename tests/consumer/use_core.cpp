#include <dripgate/dripgate.hpp>

int main() {
  dripgate::keyed_limiter per_key{dripgate::parse_policy("1/h")};
  dripgate::limiter overall{dripgate::parse_policy("2/h burst 2")};
  const auto passes = [&](const char* key) {
    return static_cast<bool>(try_acquire_all(per_key.claim(key), overall.claim()));
  };
  return passes("a") && !passes("a") && passes("b") && !passes("c") ? 0 : 1;
}
