#include "watch/catalog.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <boost/asio/co_spawn.hpp>

namespace dripgate::app {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr int timeout_ms = 3000;

template <class Work>
asio::awaitable<std::invoke_result_t<Work>> as_coroutine(Work work) {
  co_return work();
}

}  // namespace

task<topic_list> catalog::topics() {
  const auto work = [this] { return list(1s); };
  return asio::co_spawn(thread_, as_coroutine(work), asio::use_awaitable_t<executor>{});
}

task<topic_extent> catalog::extent_of(std::string topic, steady_clock::time_point since) {
  const auto work = [this, topic = std::move(topic), since] {
    std::erase_if(extents_,
                  [since](const auto& each) { return each.second.measured < since - 10s; });
    topic_extent& known = extents_[topic];
    if (known.measured < since) known = measure(topic);
    return known;
  };
  return asio::co_spawn(thread_, as_coroutine(work), asio::use_awaitable_t<executor>{});
}

/// All topics, never one by its name: an old broker creates a topic that it is asked about.
const topic_list& catalog::list(std::chrono::seconds oldest) {
  client_.poll();
  if (steady_clock::now() - list_.measured < (list_.fault.empty() ? oldest : 1s)) return list_;
  const rd_kafka_metadata_t* answer = nullptr;
  const rd_kafka_resp_err_t error =
      rd_kafka_metadata(client_.get(), 1, nullptr, &answer, timeout_ms);
  const owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata{answer};
  list_ = {.fault = error == RD_KAFKA_RESP_ERR_NO_ERROR ? "" : client_.explain(error),
           .measured = steady_clock::now()};
  if (!metadata) return list_;
  for (const auto& topic :
       std::span{metadata->topics, static_cast<std::size_t>(metadata->topic_cnt)}) {
    list_.partitions[topic.topic] = static_cast<std::size_t>(topic.partition_cnt);
  }
  return list_;
}

topic_extent catalog::measure(const std::string& topic) {
  topic_extent extent{.measured = steady_clock::now()};
  const topic_list& known = list(list_.partitions.contains(topic) ? 10s : 1s);
  const auto found = known.partitions.find(topic);
  if (!known.fault.empty()) {
    extent.fault = known.fault;
  } else if (found == known.partitions.end()) {
    extent.is_missing = true;
    extent.fault =
        fmt::format("There is no topic named {}, or this login may not describe it.", topic);
  } else if (found->second > most_partitions) {
    extent.fault = fmt::format("{} has over {} partitions, which is more than a view can follow.",
                               topic, most_partitions);
  } else {
    extent.partitions.resize(found->second);
    rd_kafka_resp_err_t error = ask_offsets(topic, extent.partitions, false);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = ask_offsets(topic, extent.partitions, true);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      const auto lost = std::ranges::find_if_not(extent.partitions, &offset_range::is_known);
      if (lost != extent.partitions.end()) {
        extent.fault = fmt::format("Partition {} has no leader; the others go on.",
                                   lost - extent.partitions.begin());
      }
      return extent;
    }
    // Dated afterwards, so that viewers who queued behind this call do not each wait again.
    extent = {.fault = client_.explain(error), .measured = steady_clock::now()};
    list_.measured = {};
  }
  return extent;
}

/// One request for each broker. As times, the two special offsets mean the first and the end.
rd_kafka_resp_err_t catalog::ask_offsets(const std::string& topic, std::vector<offset_range>& into,
                                         bool ends) {
  const auto count = static_cast<int>(into.size());
  const owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> asked{
      rd_kafka_topic_partition_list_new(count)};
  for (int partition = 0; partition < count; ++partition) {
    rd_kafka_topic_partition_list_add(asked.get(), topic.c_str(), partition)->offset =
        ends ? RD_KAFKA_OFFSET_END : RD_KAFKA_OFFSET_BEGINNING;
  }
  const rd_kafka_resp_err_t error =
      rd_kafka_offsets_for_times(client_.get(), asked.get(), timeout_ms);
  for (const auto& each : std::span{asked->elems, into.size()}) {
    offset_range& range = into.at(static_cast<std::size_t>(each.partition));
    (ends ? range.end : range.first) = each.err == RD_KAFKA_RESP_ERR_NO_ERROR ? each.offset : -1;
  }
  return error;
}

}  // namespace dripgate::app
