// The life of a call: the refusal cache, then the dispatcher, then the answer or what
// `when_failing` puts in its place. Safe from any thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <dripgate/redis/store.hpp>

#include "call.hpp"
#include "dispatcher.hpp"
#include "health.hpp"
#include "refusal_cache.hpp"

namespace dripgate::redis::detail {

class client : public std::enable_shared_from_this<client> {
 public:
  static std::shared_ptr<client> make(std::string_view url, store_options options, clock_ref clock);
  client(std::string_view url, store_options options, clock_ref clock);

  const store_options& options() const { return options_; }
  clock_ref clock() const { return clock_; }
  const location& place() const { return routes_->place(); }
  health& status() { return *health_; }
  std::uint64_t failures() const { return failures_; }

  void submit(call_ptr wanted);
  void close();

  /// After `close`, waits for the calls in flight, unless that could block the executor.
  void drain();

 private:
  void take_inbox();
  void on_end(call& wanted, std::error_code error, std::string_view reason);
  void finish(call& wanted, std::error_code error);
  void decide_on_share(call& wanted);
  void shut_down();

  store_options options_;
  clock_ref clock_;
  asio::any_io_executor strand_;
  std::shared_ptr<router> routes_;
  std::shared_ptr<health> health_;
  std::shared_ptr<dispatcher> dispatcher_;
  refusal_cache refusals_;
  std::atomic<std::uint64_t> failures_ = 0;

  std::mutex mutex_;
  std::condition_variable has_shut_down_;
  std::vector<call_ptr> inbox_;
  std::size_t pending_ = 0;
  bool closed_ = false;
  bool shut_down_ = false;
};

}  // namespace dripgate::redis::detail
