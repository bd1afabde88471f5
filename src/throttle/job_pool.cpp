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
  }
  ready_.push_back(std::move(work));
  ++unfinished_;
  has_work_.notify_one();
}

void job_pool::serve() {
  pool_of_this_thread = this;
  std::unique_lock hold{mutex_};
  while (true) {
    has_work_.wait_for(hold, longest_idle, [this] { return !ready_.empty() || draining_; });
    if (ready_.empty()) break;
    std::unique_ptr<job> next = std::move(ready_.front());
    ready_.pop_front();
    hold.unlock();
    run_to_end(std::move(next));

    // The thread counts as free before the scheduler hears of it, so no spare one is started.
    hold.lock();
    --unfinished_;
    ++reporting_;
    hold.unlock();
    after_each_();
    hold.lock();
    --reporting_;
    job_ended_.notify_all();
  }
  --threads_;
}

void job_pool::drain() {
  std::unique_lock hold{mutex_};
  draining_ = true;
  has_work_.notify_all();
  const std::size_t own = pool_of_this_thread == this ? 1 : 0;
  job_ended_.wait(hold, [&] { return unfinished_ + reporting_ == own; });
}

}  // namespace dripgate::detail
