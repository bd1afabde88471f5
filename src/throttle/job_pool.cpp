#include "job_pool.hpp"

#include <chrono>
#include <thread>

namespace dripgate::detail {
namespace {

constexpr std::chrono::seconds longest_idle{1};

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
  has_work_.notify_one();
}

void job_pool::serve() {
  pool_of_this_thread = this;
  std::unique_lock hold{mutex_};
  --looking_;
  while (true) {
    if (ready_.empty()) {
      if (draining_) break;
      const bool timed_out = has_work_.wait_for(hold, longest_idle) == std::cv_status::timeout;
      called_ = false;
      if (timed_out && ready_.empty()) break;
      continue;
    }
    std::unique_ptr<job> next = std::move(ready_.front());
    ready_.pop_front();
    call_for_help();
    hold.unlock();
    run_to_end(std::move(next));

    // The thread counts as free before the scheduler hears of it, so no spare one is started.
    hold.lock();
    --unfinished_;
    ++looking_;
    hold.unlock();
    after_each_();
    hold.lock();
    --looking_;
    if (draining_) job_ended_.notify_all();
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
