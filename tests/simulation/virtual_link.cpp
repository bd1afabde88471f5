#include "simulation/virtual_link.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "redis/limits/client.hpp"

namespace dripgate::testing {

using redis::detail::outcome;

virtual_server::virtual_server(int port) : connection_{redisConnect("127.0.0.1", port), redisFree} {
  run(redis::detail::command({"FLUSHALL"}), std::nullopt);
  run(redis::detail::command({"SCRIPT", "FLUSH"}), std::nullopt);
}

instant virtual_server::queue(const std::string& command, instant now) {
  const auto words = std::ranges::count(command, '$');  // of which most are keys
  return busy_until_ = std::max(busy_until_, now) + 10us + 5us * words;
}

outcome virtual_server::run(std::string command, std::optional<instant> time) {
  if (time) {
    const auto since_epoch = time->time_since_epoch();
    const std::array parts{static_cast<double>(since_epoch / 1us),
                           static_cast<double>((since_epoch % 1us).count())};
    const std::size_t end_of_count = command.find('\r');
    command.replace(1, end_of_count - 1, std::to_string(std::stoi(command.substr(1, 9)) + 1));
    command.append("$16\r\n")
        .append(reinterpret_cast<const char*>(parts.data()), 16)
        .append("\r\n");
  }
  void* reply = nullptr;
  redisAppendFormattedCommand(connection_.get(), command.data(), command.size());
  if (redisGetReply(connection_.get(), &reply) != REDIS_OK)
    throw std::runtime_error{"Redis is gone"};
  return {.reply = {static_cast<redisReply*>(reply), freeReplyObject}};
}

void virtual_link::set_health(health next) {
  health_ = next;
  if (next == health::sound) is_connected_ = true;
}

void virtual_link::after(nanoseconds delay, std::function<void()> action) {
  time_->after(delay, [self = shared_from_this(), action = std::move(action)] {
    if (!self->is_closed_) action();
  });
}

void virtual_link::send(redis::detail::route /*to*/, std::string command,
                        redis::detail::urgency need, redis::detail::reply_handler handler) {
  if (!is_connected_) return handler({.error = errc::store_unreachable});
  const bool decides = need == redis::detail::urgency::urgent;
  script_calls_ += decides ? 1 : 0;
  const auto self = shared_from_this();
  const auto waiting = std::make_shared<redis::detail::reply_handler>(std::move(handler));
  const auto end = [self, waiting, sent = time_->now()](const outcome& result) {
    if (!*waiting) return;
    self->slowest_answer_ = std::max(self->slowest_answer_, self->time_->now() - sent);
    if (result.error && self->health_ == health::cut) self->is_connected_ = false;
    std::exchange(*waiting, {})(result);
  };
  time_->after(timeout_, [end] { end({.error = errc::store_timed_out}); });
  if (health_ == health::cut) return;
  time_->at(travel(last_there_), [self, end, decides, command = std::move(command)] {
    timeline& time = *self->time_;
    time.at(self->server_->queue(command, time.now()), [=, &time] {
      const outcome result =
          self->server_->run(command, decides ? std::optional{time.now()} : std::nullopt);
      if (self->health_ != health::sound) return;
      time.at(self->travel(self->last_back_), [end, result] { end(result); });
    });
  });
}

instant virtual_link::travel(instant& last_arrival) {
  const nanoseconds jitter{random_() % (detail::ticks(far_.jitter) + 1)};
  return last_arrival = std::max(last_arrival, time_->now() + far_.round_trip / 2 + jitter);
}

namespace {

redis::store_options on_the_timeline(redis::store_options options, timeline& time) {
  options.executor = time.io.get_executor();  // so that the store does not block to close
  return options;
}

}  // namespace

virtual_store::virtual_store(timeline& time, virtual_server& server, virtual_link::distance far,
                             redis::store_options options, std::uint64_t seed)
    : world{time},
      link{std::make_shared<virtual_link>(time, server, far, options.timeout, seed)},
      store{redis::detail::client::make(link, on_the_timeline(std::move(options), time), time.clock,
                                        redis::detail::script_time::stores)} {}

virtual_store::~virtual_store() {
  store.close();
  world.run_for(2s);
}

}  // namespace dripgate::testing
