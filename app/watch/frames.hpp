// Records and errors as JSON frames. docs/watch.md lists all the frames.
#pragma once

#include <librdkafka/rdkafka.h>

#include <array>
#include <string>

#include <boost/json/serializer.hpp>

namespace dripgate::app {

/// `about` is "kafka", "command", or "view" for one that cannot be opened.
std::string error_frame(std::string_view message, std::string_view about);

class record_formatter {
 public:
  /// Valid until the next call.
  const std::string& frame_of(const rd_kafka_message_t& record);

 private:
  void append_bytes(std::string_view name, const void* data, std::size_t size, std::size_t most);
  void append_string(std::string_view text);
  void append_headers(const rd_kafka_message_t& record);

  std::string frame_;
  boost::json::serializer serializer_;
  std::array<char, 4096> piece_{};
};

}  // namespace dripgate::app
