#include "watch/topic_reader.hpp"

#include <bit>

#include <fmt/format.h>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>

namespace dripgate::app {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr std::size_t most_fetched = 16;
constexpr std::size_t prefetch_kib = std::size_t{64} * 1024;
constexpr double most_prefetched_records = 131'072;

// A full queue stalls fetching for up to a second, so the prefetch has to outlast that.
constexpr double prefetch_seconds = 3;

// Stopping a partition wastes its prefetch, so it keeps its turn for at least this much.
constexpr std::int64_t records_per_turn = 8;
constexpr auto shortest_turn = 2s;

std::int32_t id_of(std::size_t index) { return static_cast<std::int32_t>(index); }

}  // namespace

topic_reader::topic_reader(const kafka_settings& settings, std::string topic, starting_point start,
                           reader_events events)
    : settings_{settings},
      name_{std::move(topic)},
      start_{std::move(start)},
      events_{std::move(events)} {}

topic_reader::~topic_reader() { disconnect(); }

void topic_reader::disconnect() {
  while (!fetched_.empty()) stop(fetched_.back());
  topic_.reset();
  // Elsewhere, since it waits for threads that may be in the middle of a look-up or a connect.
  if (client_) asio::post(asio::system_executor{}, [done = std::move(client_)] {});
}

void topic_reader::set_rate(double rate) {
  rate_ = rate;
  reconnect_if_resized();
  rotate();
}

kafka_properties topic_reader::prefetch() const {
  // In powers of two, so that a small change of rate keeps the client.
  const std::size_t records = std::bit_ceil(static_cast<std::size_t>(
      std::clamp(rate_ * prefetch_seconds, 32.0, most_prefetched_records)));
  const std::size_t sharers = std::min(partitions_.size(), most_fetched);
  const std::size_t fetch_bytes = std::clamp<std::size_t>(records * 256, 1U << 14, 1U << 20);
  return {{"queued.min.messages",
           std::to_string(
               std::min(records, 4 * static_cast<std::size_t>(most_prefetched_records) / sharers))},
          {"queued.max.messages.kbytes", std::to_string(prefetch_kib / sharers)},
          {"max.partition.fetch.bytes", std::to_string(fetch_bytes)},
          {"fetch.wait.max.ms", "100"},
          {"enable.partition.eof", "true"},
          {"auto.offset.reset", "error"}};
}

/// librdkafka's settings are fixed for the life of a client.
void topic_reader::reconnect_if_resized() {
  if (partitions_.empty() || prefetch() == client_prefetch_) return;
  disconnect();
  client_prefetch_ = prefetch();
  client_ = std::make_unique<kafka_client>(settings_, client_prefetch_);
  topic_.reset(rd_kafka_topic_new(client_->get(), name_.c_str(), nullptr));
}

void topic_reader::update(const topic_extent& extent) {
  if (client_) client_->poll();
  const bool is_first = partitions_.empty();
  for (std::size_t i = partitions_.size(); i < extent.partitions.size(); ++i) {
    // All that a later partition holds came after the viewer did.
    partitions_.push_back({.position = i < start_.offsets.size() ? start_.offsets[i] : -1,
                           .starts_at_end = is_first && !start_.earliest &&
                                            (start_.offsets.empty() || i < start_.offsets.size())});
  }
  if (extent.is_missing) start_.earliest = true;  // likewise a topic that is made later
  for (std::size_t i = 0; i < extent.partitions.size(); ++i) {
    const offset_range range = extent.partitions[i];
    if (!range.is_known()) continue;
    partition& each = partitions_[i];
    each.extent = range;
    if (each.position < 0) each.position = each.starts_at_end ? range.end : range.first;
    if (!each.queue) catch_up_with_retention(i);
  }
  reconnect_if_resized();
  rotate();
}

void topic_reader::catch_up_with_retention(std::size_t index) {
  partition& each = partitions_[index];
  if (each.position < each.extent.first) {
    events_.on_skip(each.extent.first - std::exchange(each.position, each.extent.first),
                    "retention");
  } else if (each.out_of_range && each.position > each.extent.end) {
    events_.on_fault(fmt::format(
        "Partition {} was cut back or made anew, so it is read again from its start.", index));
    each.position = each.extent.first;
  }
  each.out_of_range = false;
}

void topic_reader::rotate() {
  const bool is_wide = partitions_.size() > most_fetched;
  const auto wants_turn = [&](const partition& each) {
    return !each.queue && !each.out_of_range && each.position >= 0 &&
           (!is_wide || each.lag() > 0 || each.position > each.extent.end);
  };
  const auto waiting = static_cast<std::size_t>(std::ranges::count_if(partitions_, wants_turn));
  for (const std::size_t index : std::vector{fetched_}) {
    const partition& each = partitions_[index];
    const bool had_its_turn =
        each.shown >= records_per_turn && steady_clock::now() - each.started >= shortest_turn;
    if (fetched_.size() + waiting > most_fetched && (each.lag() == 0 || had_its_turn)) stop(index);
  }
  for (std::size_t tried = 0; tried < partitions_.size() && fetched_.size() < most_fetched;
       ++tried) {
    const std::size_t index = next_to_start_++ % partitions_.size();
    if (wants_turn(partitions_[index])) start(index);
  }
}

void topic_reader::start(std::size_t index) {
  partition& each = partitions_[index];
  each.queue.reset(rd_kafka_queue_new(client_->get()));
  rd_kafka_queue_cb_event_enable(
      each.queue.get(),
      [](rd_kafka_t*, void* events) { static_cast<reader_events*>(events)->on_record(); },
      &events_);
  if (rd_kafka_consume_start_queue(topic_.get(), id_of(index), each.position, each.queue.get()) !=
      0) {
    each.queue.reset();
    return events_.on_fault(client_->explain(rd_kafka_last_error()));
  }
  each.started = steady_clock::now();
  each.shown = 0;
  fetched_.push_back(index);
}

void topic_reader::stop(std::size_t index) {
  partition& each = partitions_[index];
  if (!each.queue) return;
  if (next_ && next_->partition == id_of(index)) next_.reset();
  rd_kafka_queue_cb_event_enable(each.queue.get(), nullptr, nullptr);
  rd_kafka_consume_stop(topic_.get(), id_of(index));
  each.queue.reset();
  std::erase(fetched_, index);
}

const rd_kafka_message_t* topic_reader::peek() {
  for (std::size_t left = fetched_.size(); !next_ && left > 0 && !fetched_.empty(); --left) {
    take_from(fetched_[turn_++ % fetched_.size()]);
  }
  if (!next_ && std::exchange(may_rotate_, false)) rotate();
  return next_.get();
}

void topic_reader::take_from(std::size_t index) {
  partition& each = partitions_[index];
  while (kafka_record record{rd_kafka_consume_queue(each.queue.get(), 0)}) {
    if (record->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      if (record->offset < each.position) continue;
      next_ = std::move(record);
      return;
    }
    if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      // Transaction markers take offsets too, and are never delivered.
      each.position = std::max(each.position, record->offset);
      may_rotate_ = partitions_.size() > most_fetched;
    } else if (record->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      record.reset();
      each.out_of_range = true;  // the next `update` tells where the partition now starts
      return stop(index);
    } else {
      events_.on_fault(fmt::format("Partition {}: {}", index,
                                   settings_.scrubbed(rd_kafka_message_errstr(record.get()))));
    }
  }
}

void topic_reader::pop() {
  partition& each = partitions_[static_cast<std::size_t>(next_->partition)];
  each.position = next_->offset + 1;
  ++each.shown;
  next_.reset();
}

void topic_reader::skip_to_newest(std::int64_t kept, std::string_view reason) {
  if (lag() <= kept) return;
  const auto behind =
      std::ranges::count_if(partitions_, [](const partition& each) { return each.lag() > 0; });
  const std::int64_t share = (kept + behind - 1) / behind;
  std::int64_t skipped = 0;
  for (std::size_t i = 0; i < partitions_.size(); ++i) {
    partition& each = partitions_[i];
    if (each.lag() <= share) continue;
    stop(i);
    skipped += each.extent.end - share - each.position;
    each.position = each.extent.end - share;
  }
  rotate();
  if (skipped > 0) events_.on_skip(skipped, reason);
}

std::int64_t topic_reader::lag() const {
  std::int64_t sum = 0;
  for (const partition& each : partitions_) sum += each.lag();
  return sum;
}

std::vector<std::int64_t> topic_reader::positions() const {
  std::vector<std::int64_t> all(partitions_.size());
  std::ranges::transform(partitions_, all.begin(), &partition::position);
  return all;
}

}  // namespace dripgate::app
