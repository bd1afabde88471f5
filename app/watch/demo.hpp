// librdkafka's built-in cluster, on loopback, with made-up topics that a thread keeps filling.
#pragma once

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <string>
#include <thread>

#include "watch/kafka.hpp"

namespace dripgate::app {

class demo_cluster {
 public:
  demo_cluster();

  std::string brokers() const { return rd_kafka_mock_cluster_bootstraps(cluster_); }

 private:
  void produce(const std::stop_token& stop) const;

  kafka_settings settings_{{.settings = {"test.mock.num.brokers=1", "linger.ms=20"}},
                           "127.0.0.1"};  // the cluster replaces this
  kafka_client producer_{settings_, {}, RD_KAFKA_PRODUCER};
  rd_kafka_mock_cluster_t* cluster_ = rd_kafka_handle_mock_cluster(producer_.get());
  std::jthread thread_;
};

}  // namespace dripgate::app
