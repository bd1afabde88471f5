#include <dripgate/dripgate.hpp>

static_assert(dripgate::detail::atomic_word::is_lock_free, "linking the core gives the tuned path");

int main() {
  dripgate::keyed_limiter limit{dripgate::parse_policy("1/h")};
  const bool first = static_cast<bool>(limit.try_acquire("key"));
  return first && !limit.try_acquire("key") ? 0 : 1;
}
