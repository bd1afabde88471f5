// Threads for submitted jobs, which start on demand and end when idle. Safe from any thread.
// The scheduler bounds how many run at once.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include <dripgate/detail/throttle/job.hpp>

namespace dripgate::detail {

class job_pool : public std::enable_shared_from_this<job_pool> {
 public:
  /// `on_ended` hears how many jobs have ended, at the latest when no other is left to start.
  explicit job_pool(std::function<void(std::size_t)> on_ended) : on_ended_{std::move(on_ended)} {}

  /// Takes the job, unless it throws std::system_error because no thread can be started.
  void start(std::unique_ptr<job>& work);

  /// Waits for the jobs that have started, other than the caller's own, and ends the threads.
  void drain();

 private:
  void serve();
  void call_for_help();
  bool wait_to_be_needed(std::unique_lock<std::mutex>& hold);
  void report_ended(std::unique_lock<std::mutex>& hold);

  std::function<void(std::size_t)> on_ended_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable job_ended_;
  std::deque<std::unique_ptr<job>> ready_;
  std::size_t threads_ = 0;
  std::size_t unfinished_ = 0;
  std::size_t unreported_ = 0;
  std::size_t started_ = 0;
  std::size_t started_when_called_ = 0;
  std::size_t looking_ = 0;  // threads that are awake, and will look at `ready_` next
  bool called_ = false;      // one more is being woken
  bool draining_ = false;
};

}  // namespace dripgate::detail
