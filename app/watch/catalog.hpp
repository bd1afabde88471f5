// What topics there are, and how far each partition reaches. One client asks for all viewers, on a
// thread of its own, since these calls block.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <boost/asio/thread_pool.hpp>

#include "net/asio.hpp"
#include "watch/kafka.hpp"

namespace dripgate::app {

inline constexpr std::size_t most_partitions = 2000;

struct offset_range {
  std::int64_t first = -1;
  std::int64_t end = -1;

  /// Not while the partition has no leader.
  bool is_known() const { return first >= 0 && end >= 0; }
};

struct topic_extent {
  std::vector<offset_range> partitions;
  std::string fault;  // in words; empty if all is well
  bool is_missing = false;
  std::chrono::steady_clock::time_point measured;
};

struct topic_list {
  std::map<std::string, std::size_t> partitions;  // by the topic's name
  std::string fault;
  std::chrono::steady_clock::time_point measured;
};

class catalog {
 public:
  explicit catalog(const kafka_settings& settings) : client_{settings, {}} {}

  task<topic_list> topics();

  /// Measured no earlier than `since`.
  task<topic_extent> extent_of(std::string topic, std::chrono::steady_clock::time_point since);

 private:
  const topic_list& list(std::chrono::seconds oldest);
  topic_extent measure(const std::string& topic);
  rd_kafka_resp_err_t ask_offsets(const std::string& topic, std::vector<offset_range>& into,
                                  bool ends);

  kafka_client client_;
  topic_list list_;
  std::map<std::string, topic_extent> extents_;
  asio::thread_pool thread_{1};
};

}  // namespace dripgate::app
