// One viewer's place in a topic, and its records: each once, in order within a partition, taking
// the partitions in turn. It belongs to one thread.
//
// librdkafka's byte limits are soft: a partition that is being fetched holds at least one whole
// batch. So only a few are fetched at a time, and in a wide topic they take turns at that too.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "watch/catalog.hpp"
#include "watch/kafka.hpp"

namespace dripgate::app {

/// Where a viewer starts.
struct starting_point {
  bool earliest = false;
  std::vector<std::int64_t> offsets;  // by partition, to resume from; they override the above
};

struct reader_events {
  std::function<void()> on_record;  // on any of librdkafka's threads
  std::function<void(std::int64_t skipped, std::string_view reason)> on_skip;
  std::function<void(std::string)> on_fault;
};

class topic_reader {
 public:
  topic_reader(const kafka_settings& settings, std::string topic, starting_point start,
               reader_events events);
  topic_reader(const topic_reader&) = delete;
  topic_reader& operator=(const topic_reader&) = delete;
  ~topic_reader();

  /// Sizes the prefetch, in records a second.
  void set_rate(double rate);

  /// Starts on the first call; later ones find new partitions, and rotate those being fetched.
  void update(const topic_extent& extent);

  /// The next record, or null for now. It stays next until `pop`.
  const rd_kafka_message_t* peek();
  void pop();

  /// Skips all but the newest `kept` records, as of the last `update`.
  void skip_to_newest(std::int64_t kept, std::string_view reason);

  std::int64_t lag() const;

  /// The next offset of each partition; negative where it is not known yet.
  std::vector<std::int64_t> positions() const;

 private:
  struct partition {
    std::int64_t position = -1;
    offset_range extent;
    bool starts_at_end = false;
    bool out_of_range = false;

    // While it is being fetched:
    owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue;
    std::chrono::steady_clock::time_point started;
    std::int64_t shown = 0;

    std::int64_t lag() const {
      return position < 0
                 ? 0
                 : std::max<std::int64_t>(extent.end - std::max(position, extent.first), 0);
    }
  };

  kafka_properties prefetch() const;
  void reconnect_if_resized();
  void rotate();
  void start(std::size_t index);
  void stop(std::size_t index);
  void disconnect();
  void take_from(std::size_t index);
  void catch_up_with_retention(std::size_t index);

  const kafka_settings& settings_;
  std::string name_;
  starting_point start_;
  reader_events events_;
  double rate_ = 1;

  kafka_properties client_prefetch_;
  std::unique_ptr<kafka_client> client_;
  owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
  std::vector<partition> partitions_;
  std::vector<std::size_t> fetched_;
  std::size_t turn_ = 0;           // in `fetched_`
  std::size_t next_to_start_ = 0;  // in `partitions_`
  bool may_rotate_ = false;
  kafka_record next_;
};

}  // namespace dripgate::app
