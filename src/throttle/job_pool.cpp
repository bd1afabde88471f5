#include "job_pool.hpp"

#include <chrono>
#include <thread>

namespace dripgate::detail {
namespace {

constexpr std::chrono::seconds longest_idle{1};
constexpr std::chrono::microseconds watch{100};
constexpr std::size_t quick_jobs_in_a_watch = 8;

thread_local const job_pool* pool_of_this_thread = nullptr;

void run_to_end(std::unique_ptr<job> work) {
  try {
    work->run();
  } catch (...) {
    work->fail(std::current_exception());
  }
}

}  // namespace

void job_pool::start(std::unique_ptr<job>& work) {
  const std::lock_guard hold{mutex_};
  if (threads_ == unfinished_) {
    std::thread{[self = shared_from_this()] { self->serve(); }}.detach();
    ++threads_;
    ++looking_;
  }
  ready_.push_back(std::move(work));
  ++unfinished_;
  call_for_help();
}

/// One thread at a time looks for work, and calls the next when it finds some. So a job that
/// blocks holds up no other, and a run of short ones does not cost a wake-up each.
void job_pool::call_for_help() {
  if (ready_.empty() || looking_ > 0 || std::exchange(called_, true)) return;
  started_when_called_ = started_;
  has_work_.notify_one();
}

/// False if the thread should end. While another thread gets through short jobs quickly, a second
/// would only contend with it, so this one stays on call and watches.
bool job_pool::wait_to_be_needed(std::unique_lock<std::mutex>& hold) {
  const bool timed_out = has_work_.wait_for(hold, longest_idle) == std::cv_status::timeout;
  for (std::size_t before = started_when_called_;
       called_ && !ready_.empty() && started_ - before >= quick_jobs_in_a_watch;) {
    before = started_;
    hold.unlock();
    std::this_thread::sleep_for(watch);
    hold.lock();
  }
  called_ = false;
  return !timed_out || !ready_.empty();
}

void job_pool::report_ended(std::unique_lock<std::mutex>& hold) {
  const std::size_t ended = std::exchange(unreported_, 0);
  ++looking_;
  hold.unlock();
  on_ended_(ended);
  hold.lock();
  --looking_;
}

void job_pool::serve() {
  pool_of_this_thread = this;
  std::unique_lock hold{mutex_};
  --looking_;
  while (true) {
    // The last job may take long, so what has ended is reported before that.
    if (unreported_ > 0 && ready_.size() <= 1) {
      report_ended(hold);
    } else if (ready_.empty()) {
      if (draining_ || !wait_to_be_needed(hold)) break;
    } else {
      std::unique_ptr<job> next = std::move(ready_.front());
      ready_.pop_front();
      ++started_;
      call_for_help();
      hold.unlock();
      run_to_end(std::move(next));
      // The thread counts as free before the scheduler hears of it, so no spare one is started.
      hold.lock();
      --unfinished_;
      ++unreported_;
    }
  }
  --threads_;
  job_ended_.notify_all();
}

void job_pool::drain() {
  std::unique_lock hold{mutex_};
  draining_ = true;
  has_work_.notify_all();
  const std::size_t own = pool_of_this_thread == this ? 1 : 0;
  job_ended_.wait(hold, [&] { return threads_ == own; });
}

}  // namespace dripgate::detail
