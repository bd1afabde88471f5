// librdkafka's handles, and the settings that make a client only look.
#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "watch/watch.hpp"

namespace dripgate::app {

template <auto Destroy>
struct destroy_with {
  void operator()(auto* handle) const { Destroy(handle); }
};

template <class Handle, auto Destroy>
using owned = std::unique_ptr<Handle, destroy_with<Destroy>>;

using kafka_record = owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using kafka_properties = std::vector<std::pair<std::string, std::string>>;

/// Safe from any thread.
class kafka_settings {
 public:
  /// From -F, then -X, then `brokers`. Throws std::invalid_argument.
  kafka_settings(const watch_flags& flags, const std::string& brokers);

  /// The user's settings, then `own`, then those that forbid groups, commits and new topics.
  owned<rd_kafka_conf_t, rd_kafka_conf_destroy> configure(const kafka_properties& own) const;

  /// With every secret among the settings blanked out.
  std::string scrubbed(std::string text) const;

 private:
  void add(std::string_view line);

  kafka_properties given_;
  std::vector<std::string> secrets_;
};

/// Safe from any thread. Its destructor waits for librdkafka's threads.
class kafka_client {
 public:
  /// Throws std::invalid_argument if librdkafka rejects the settings.
  kafka_client(const kafka_settings& settings, const kafka_properties& own,
               rd_kafka_type_t role = RD_KAFKA_CONSUMER);

  rd_kafka_t* get() const { return handle_.get(); }

  /// `error` in words, with what the connection last reported, since that is mostly the cause.
  std::string explain(rd_kafka_resp_err_t error);

  /// Takes in the connection's reports, which would otherwise pile up.
  void poll() const { rd_kafka_poll(get(), 0); }

 private:
  static void on_error(rd_kafka_t* handle, int error, const char* reason, void* self);
  static void on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text);

  const kafka_settings& settings_;
  std::mutex mutex_;
  std::string last_report_;
  owned<rd_kafka_t, rd_kafka_destroy> handle_;
};

}  // namespace dripgate::app
