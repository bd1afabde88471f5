// A transport that delays, drops and cuts in virtual time. The commands run on a real Redis, with
// the instant of their virtual arrival in place of its clock.
#pragma once

#include <hiredis/hiredis.h>

#include <cstdint>
#include <memory>
#include <random>
#include <string>

#include <dripgate/redis/store.hpp>

#include "redis/transport/transport.hpp"
#include "simulation/timeline.hpp"

namespace dripgate::testing {

/// One Redis, which works on one command at a time. It starts empty.
class virtual_server {
 public:
  explicit virtual_server(int port);

  /// When a command that arrives at `now` will be done.
  instant queue(const std::string& command, instant now);
  redis::detail::outcome run(std::string command, std::optional<instant> time);

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> connection_;
  instant busy_until_;
};

class virtual_link final : public redis::detail::transport,
                           public std::enable_shared_from_this<virtual_link> {
 public:
  enum class health : std::uint8_t { sound, loses_replies, cut };

  struct distance {
    nanoseconds round_trip{};
    nanoseconds jitter{};  // at most this much more, each way
  };

  virtual_link(timeline& time, virtual_server& server, distance far, nanoseconds timeout,
               std::uint64_t seed)
      : time_{&time}, server_{&server}, far_{far}, timeout_{timeout}, random_{seed} {}

  void set_health(health next);
  nanoseconds slowest_answer() const { return slowest_answer_; }
  std::size_t script_calls() const { return script_calls_; }

  void post(std::function<void()> action) override { time_->after({}, std::move(action)); }
  time_point now() const override { return time_point{time_->now().time_since_epoch()}; }
  void after(nanoseconds delay, std::function<void()> action) override;
  void when_surveyed(redis::detail::urgency /*need*/, std::function<void()> action) override {
    action();
  }
  redis::detail::layout current_layout() const override {
    return redis::detail::layout::one_server;
  }
  std::uint64_t server_of(redis::detail::route /*to*/) const override { return 0; }
  void send(redis::detail::route to, std::string command, redis::detail::urgency need,
            redis::detail::reply_handler handler) override;
  void refresh() override {}
  std::optional<redis::detail::outcome> any_fault() const override { return std::nullopt; }
  void close() override { is_closed_ = true; }

 private:
  /// One way, and behind what went that way before.
  instant travel(instant& last_arrival);

  timeline* time_;
  virtual_server* server_;
  distance far_;
  nanoseconds timeout_;
  std::mt19937_64 random_;
  health health_ = health::sound;
  bool is_connected_ = true;
  bool is_closed_ = false;
  instant last_there_;
  instant last_back_;
  nanoseconds slowest_answer_{};
  std::size_t script_calls_ = 0;
};

/// A process's store, behind a virtual link. Destroy its limiters first.
struct virtual_store {
  virtual_store(timeline& time, virtual_server& server, virtual_link::distance far,
                redis::store_options options = {}, std::uint64_t seed = 0);
  virtual_store(const virtual_store&) = delete;
  virtual_store& operator=(const virtual_store&) = delete;
  ~virtual_store();

  timeline& world;
  std::shared_ptr<virtual_link> link;
  redis::store store;
};

}  // namespace dripgate::testing
