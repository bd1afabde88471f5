#include <dripgate/http/limited_handler.hpp>

#include <stdexcept>

namespace dripgate::detail {

void check_keys(const gate& limiter, bool has_key) {
  if (!has_key && limiter.keys() == key_use::required) {
    throw std::invalid_argument{
        "a keyed_limiter needs a key: write limit(limiter, by_address{}, handler), or use a plain "
        "limiter for one limit on all clients"};
  }
  if (has_key && limiter.keys() == key_use::ignored) {
    throw std::invalid_argument{
        "this limiter has no keys, so all clients would share it: use a keyed_limiter, or write "
        "limit(limiter, handler)"};
  }
}

}  // namespace dripgate::detail
