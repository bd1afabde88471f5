// Whether the store works, and how many processes share it. Use it only on its strand, except
// where noted.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include <boost/asio/steady_timer.hpp>

#include <dripgate/redis/store.hpp>

#include "router.hpp"

namespace dripgate::redis::detail {

/// Any failed call marks the store down. Only a roll call, which is a write, marks it up again, so
/// a store that can read but not write does not flap.
class health : public std::enable_shared_from_this<health> {
 public:
  health(std::shared_ptr<router> routes, const asio::any_io_executor& strand,
         const store_options& options);

  void start() { check(); }
  void report(std::error_code error, std::string_view reason);
  void close();

  // From any thread:
  std::error_code wait_until_tried();
  std::uint64_t processes() const { return processes_; }  // zero until the store has answered

 private:
  void check();
  void on_roll_call(const outcome& answer);
  void check_after(std::chrono::nanoseconds delay);

  std::shared_ptr<router> routes_;
  asio::steady_timer timer_;
  std::function<void(std::error_code, std::string_view)> on_status_;
  std::string key_;
  std::string process_;
  bool checking_ = false;
  bool closed_ = false;

  // A restarted Redis counts from one again, so the highest recent count is the one to trust.
  std::array<std::uint64_t, 4> recent_counts_{};
  std::atomic<std::uint64_t> processes_ = 0;

  std::mutex mutex_;
  std::condition_variable tried_;
  std::error_code status_;
  bool checked_once_ = false;
};

}  // namespace dripgate::redis::detail
