#include "watch/demo.hpp"

#include <array>
#include <chrono>
#include <optional>

#include <fmt/format.h>

namespace dripgate::app {
namespace {

using namespace std::chrono_literals;

struct made_up {
  std::string key;
  std::optional<std::string> value;
};

/// Looks random, and is the same in every run.
std::uint64_t scatter(std::uint64_t number, std::uint64_t bound) {
  return ((number + bound) * 0x9E3779B97F4A7C15 >> 24) % bound;
}

template <std::size_t Size>
const char* pick(std::uint64_t number, const std::array<const char*, Size>& words) {
  return words.at(scatter(number, Size));
}

made_up order(std::uint64_t n) {
  return {
      fmt::format("order-{}", 1000 + n),
      fmt::format(
          R"({{"status":"{}","total":{}.{:02},"items":[{{"product":"{}","quantity":{}}}],"ship_to":{{"city":"{}","express":{}}}}})",
          pick(n, std::array{"placed", "paid", "shipped"}), 5 + scatter(n, 190), scatter(n, 100),
          pick(n, std::array{"kettle", "lamp", "notebook", "umbrella", "teapot"}),
          1 + scatter(n, 4),
          pick(n, std::array{"Lisbon", "Osaka", "Nairobi", "Quito", "Tromsø", "Perth", "Kraków"}),
          scatter(n, 6) == 0)};
}

made_up click(std::uint64_t n) {
  return {fmt::format("visitor-{}", scatter(n, 9973)),
          fmt::format(R"({{"page":"{}","ms":{}}})",
                      pick(n, std::array{"/", "/search", "/cart", "/help"}), scatter(n, 900))};
}

made_up log_line(std::uint64_t n) {
  return {"", fmt::format("{} worker-{} finished job {} in {} ms",
                          pick(n, std::array{"INFO", "INFO", "INFO", "WARN"}), scatter(n, 8), n,
                          scatter(n, 400))};
}

made_up oddity(std::uint64_t n) {
  switch (n % 4) {
    case 0:
      return {"binary", fmt::format("{:c}{:c}{:c}\xFF\xFE reading {}", 0, 1, 2, n)};
    case 1:
      return {"deleted", std::nullopt};
    case 2:
      return {"markup", "<b>This stays text.</b><script>alert(1)</script>"};
    default:
      return {"large", std::string(200'000, 'x')};
  }
}

struct topic {
  const char* name;
  int partitions;
  double per_second;
  made_up (*make)(std::uint64_t);
};

constexpr std::array<topic, 4> topics{{{"orders", 3, 40, order},
                                       {"clicks", 4, 20'000, click},
                                       {"app-logs", 1, 3, log_line},
                                       {"oddities", 1, 1, oddity}}};

}  // namespace

demo_cluster::demo_cluster() {
  for (const topic& each : topics)
    rd_kafka_mock_topic_create(cluster_, each.name, each.partitions, 1);
  thread_ = std::jthread{[this](const std::stop_token& stop) { produce(stop); }};
}

void demo_cluster::produce(const std::stop_token& stop) const {
  constexpr auto step = 20ms;
  std::array<std::uint64_t, topics.size()> sent{};
  for (std::chrono::duration<double> age = step; !stop.stop_requested(); age += step) {
    for (std::size_t i = 0; i < topics.size(); ++i) {
      const topic& each = topics.at(i);
      const owned<rd_kafka_topic_t, rd_kafka_topic_destroy> handle{
          rd_kafka_topic_new(producer_.get(), each.name, nullptr)};
      for (std::uint64_t& n = sent.at(i); static_cast<double>(n) < age.count() * each.per_second;
           ++n) {
        auto [key, value] = each.make(n);
        rd_kafka_produce(handle.get(), RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY,
                         value ? value->data() : nullptr, value ? value->size() : 0,
                         key.empty() ? nullptr : key.data(), key.size(), nullptr);
      }
    }
    producer_.poll();
    std::this_thread::sleep_for(step);
  }
}

}  // namespace dripgate::app
