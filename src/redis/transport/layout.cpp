#include "redis/transport/layout.hpp"

#include <functional>

#include <boost/crc.hpp>

namespace dripgate::redis::detail {

route route_of(layout keys, std::string_view key) {
  if (keys == layout::hidden_shards) return std::hash<std::string_view>{}(key);
  if (keys != layout::cluster) return 0;
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1) {
    key = key.substr(open + 1, close - open - 1);
  }
  return boost::crc<16, 0x1021, 0, 0, false, false>(key.data(), key.size()) % slot_count;
}

}  // namespace dripgate::redis::detail
