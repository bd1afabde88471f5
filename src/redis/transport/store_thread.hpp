// The thread that does the I/O of all stores that were given no executor. Safe from any thread.
//
// To pass a blocking call to it and back takes as long as Redis does. So while such calls come one
// at a time and nothing else does, it *parks*, and each caller *borrows* its work.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <mutex>

#include <boost/asio/io_context.hpp>

namespace dripgate::redis::detail {

class store_thread {
 public:
  /// It starts on first use, and never ends.
  static store_thread& shared();

  boost::asio::io_context::executor_type executor() { return io_.get_executor(); }

  // As a transport's:
  void post(std::function<void()> action);
  void block(const std::function<void()>& start, const std::future<void>& end);

  // For `background_instance`:
  void run();

 private:
  using clock = std::chrono::steady_clock;
  enum class state : std::uint8_t { running, parked, lent };

  void stay_parked();
  void note_blocking_call();
  void work_until(const std::function<void()>& start, const std::future<void>& end);
  void give_back();

  boost::asio::io_context io_{1};
  std::atomic<std::uint64_t> posts_ = 0;
  std::atomic<state> state_ = state::running;

  std::mutex mutex_;
  std::condition_variable is_needed_;
  std::uint64_t posts_at_last_call_ = 0;
  int lone_calls_ = 0;                   // in a row
  std::uint64_t posts_for_parking_ = 0;  // any further one is work that no borrower will do
  clock::time_point last_borrowed_;
};

}  // namespace dripgate::redis::detail
