#include "watch/viewer.hpp"

#include <cmath>

#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>

#include "net/side_task.hpp"

namespace dripgate::app {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr auto tick_interval = 1s;
constexpr auto shortest_fault = 3s;  // so that one that comes and goes can be read
constexpr double unlimited_rate = 1e9;

double rate_of(const any_policy& limit) {
  if (limit.is_unlimited()) return unlimited_rate;
  return static_cast<double>(limit.count()) / std::chrono::duration<double>{limit.period()}.count();
}

}  // namespace

viewer::viewer(viewer_socket& socket, std::shared_ptr<bell> work, const executor& where,
               view wanted, const kafka_settings& settings, catalog& topics)
    : socket_{socket},
      where_{where},
      view_{std::move(wanted)},
      topics_{topics},
      work_{std::move(work)},
      tick_{where},
      pace_{view_.limit, {.executor = where}},
      reader_{settings,
              view_.topic,
              view_.start,
              {.on_record =
                   [where, weak = std::weak_ptr{work_}] {
                     asio::post(where, [weak] {
                       if (const auto idle = weak.lock()) idle->ring();
                     });
                   },
               .on_skip =
                   [this](std::int64_t count, std::string_view reason) {
                     tell({{"type", "skipped"},
                           {"count", count},
                           {"reason", reason},
                           {"offsets", boost::json::value_from(reader_.positions())}});
                   },
               .on_fault = [this](std::string fault) { tell_fault(std::move(fault)); }}} {
  reader_.set_rate(rate_of(view_.limit));
}

task<> viewer::run() {
  tell_state();
  const side_task showing{where_, guarded(show_records())};
  const side_task measuring{where_, guarded(measure())};
  while (const std::optional<std::string> command = co_await socket_.read()) obey(*command);
  is_open_ = false;
  pace_.close();
  work_->ring();
  tick_.ring();
  co_await showing.join();
  co_await measuring.join();
}

/// As when librdkafka cannot start its threads.
task<> viewer::guarded(task<> work) try {
  co_await std::move(work);
} catch (const std::exception& fault) {
  tell_fault(std::string{"This view has stopped; open it again. "} + fault.what());
}

bool viewer::can_show() {
  return !view_.paused && !jump_asked_ && !socket_.is_backed_up() && reader_.peek() != nullptr;
}

task<> viewer::show_records() {
  while (is_open_) {
    if (!can_show()) {
      co_await work_->wait();
      continue;
    }
    if (!view_.limit.is_unlimited()) {
      const auto [closed] = co_await pace_.async_acquire(1, as_result);
      if (closed || !can_show()) continue;
    }
    socket_.send(formatter_.frame_of(*reader_.peek()));
    reader_.pop();
    ++shown_;
  }
}

task<> viewer::measure() {
  // The first measure fixes where `latest` is, so it must be new; later ones may be shared.
  for (auto since = steady_clock::now(); is_open_; since = steady_clock::now() - 500ms) {
    const auto asked = jump_asked_;
    const topic_extent extent = co_await topics_.extent_of(view_.topic, asked.value_or(since));
    if (!is_open_) break;
    // What is skipped must be told, so a viewer that is not reading is left where it is.
    if (!socket_.is_backed_up()) {
      reader_.update(extent);
      if (asked) reader_.skip_to_newest(0, "jump");
      if (asked == jump_asked_) jump_asked_.reset();
      if (view_.sampling && !view_.paused) {
        reader_.skip_to_newest(static_cast<std::int64_t>(std::ceil(rate_of(view_.limit))),
                               "sample");
      }
      report(extent);
      work_->ring();
    }
    if (!jump_asked_ || socket_.is_backed_up())
      co_await tick_.wait(steady_clock::now() + tick_interval);
  }
}

void viewer::report(const topic_extent& extent) {
  if (!extent.fault.empty()) tell_fault(extent.fault);
  if (extent.partitions.empty()) return;
  if (!fault_.empty() && steady_clock::now() - fault_told_ >= shortest_fault) {
    fault_.clear();
    tell({{"type", "recovered"}});
  }
  std::int64_t produced = 0;
  for (const offset_range& each : extent.partitions)
    produced += std::max<std::int64_t>(each.end, 0);
  tell({{"type", "lag"},
        {"lag", reader_.lag()},
        {"produced", produced},
        {"produced_at", extent.measured.time_since_epoch() / 1ms},
        {"shown", shown_},
        {"shown_at", steady_clock::now().time_since_epoch() / 1ms},
        {"offsets", boost::json::value_from(reader_.positions())}});
}

void viewer::obey(std::string_view command) try {
  if (apply_command(command, view_) == command_effect::jump) {
    jump_asked_ = steady_clock::now();
    return tick_.ring();
  }
  pace_.set_policy(view_.limit);
  reader_.set_rate(rate_of(view_.limit));
  tell_state();
  work_->ring();
} catch (const std::invalid_argument& fault) {
  socket_.send(error_frame(fault.what(), "command"));
}

void viewer::tell(const boost::json::object& frame) { socket_.send(boost::json::serialize(frame)); }

void viewer::tell_state() {
  tell({{"type", "state"},
        {"limit", to_string(view_.limit)},
        {"paused", view_.paused},
        {"sample", view_.sampling}});
}

void viewer::tell_fault(std::string fault) {
  fault_told_ = steady_clock::now();
  if (fault != fault_) socket_.send(error_frame(fault, "kafka"));
  fault_ = std::move(fault);
}

}  // namespace dripgate::app
