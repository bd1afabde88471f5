// Whether the store works, and how many processes share it. Use it only on the transport's thread,
// except where noted.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include <dripgate/redis/store.hpp>

#include "redis/transport/transport.hpp"

namespace dripgate::redis::detail {

/// Any call that meets an outage marks the store down. Only a roll call, which is a write, marks it
/// up again, so a store that can read but not write does not flap.
class roll_call : public std::enable_shared_from_this<roll_call> {
 public:
  roll_call(std::shared_ptr<transport> link, const store_options& options);

  /// `on_answered` hears of each roll call that went well.
  void start(std::function<void()> on_answered);
  void report(const outcome& result);
  void close();

  // From any thread:
  std::error_code wait_until_tried();
  std::error_code status();
  std::uint64_t processes() const { return processes_; }  // zero while unknown

 private:
  void ask();
  void on_answer(const outcome& answer);
  outcome count(const outcome& answer);
  void ask_after(std::chrono::nanoseconds delay);

  std::shared_ptr<transport> link_;
  std::function<void(std::error_code, std::string_view)> on_status_;
  std::function<void()> on_answered_;
  std::string key_;
  std::string process_;
  std::uint64_t round_ = 0;  // of the timer that counts
  bool is_asking_ = false;
  bool closed_ = false;

  // A restarted Redis counts from one again, so the highest recent count is the one to trust.
  std::array<std::uint64_t, 4> recent_counts_{};
  std::uint64_t least_processes_;
  std::atomic<std::uint64_t> processes_;

  std::mutex mutex_;
  std::condition_variable tried_;
  std::error_code status_;
  bool was_tried_ = false;
};

}  // namespace dripgate::redis::detail
