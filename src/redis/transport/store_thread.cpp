#include "redis/transport/store_thread.hpp"

#include <memory>

#include <boost/asio/post.hpp>

#include <dripgate/detail/background.hpp>

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;

constexpr int lone_calls_before_parking = 4;
constexpr auto parked_after_last_call = 100ms;

// While it is parked, a timer or a reply may be seen late by twice this.
constexpr auto parked_between_polls = 2ms;

// A server may have closed the connection meanwhile.
constexpr auto poll_before_sending_after = 100us;

}  // namespace

store_thread& store_thread::shared() {
  return dripgate::detail::background_instance<store_thread>();
}

void store_thread::run() {
  const auto work = make_work_guard(io_);
  while (true) {
    io_.run();
    stay_parked();
    io_.restart();
  }
}

void store_thread::stay_parked() {
  std::unique_lock hold{mutex_};
  last_borrowed_ = clock::now();
  state_ = state::parked;  // before it looks at the posts, so that a later one wakes it
  while (posts_ == posts_for_parking_ && clock::now() - last_borrowed_ < parked_after_last_call) {
    is_needed_.wait_for(hold, parked_between_polls);
    // A borrower says when it is needed, and otherwise leaves it asleep.
    while (state_ == state::lent) is_needed_.wait_for(hold, parked_between_polls);
    if (clock::now() - last_borrowed_ < parked_between_polls) continue;
    state_ = state::running;
    hold.unlock();
    io_.restart();
    io_.poll();
    hold.lock();
    state_ = state::parked;
  }
  state_ = state::running;
}

void store_thread::post(std::function<void()> action) {
  boost::asio::post(io_, std::move(action));
  ++posts_;
  if (state_ != state::parked) return;
  const std::lock_guard hold{mutex_};
  is_needed_.notify_one();
}

void store_thread::block(const std::function<void()>& start, const std::future<void>& end) {
  std::unique_lock hold{mutex_};
  const bool borrows = state_ == state::parked && posts_ == posts_for_parking_;
  if (borrows) state_ = state::lent;
  hold.unlock();
  if (borrows) return work_until(start, end);
  start();
  end.wait();
  note_blocking_call();
}

/// A lone call makes one post.
void store_thread::note_blocking_call() {
  const std::lock_guard hold{mutex_};
  const std::uint64_t posts = posts_;
  lone_calls_ = posts == std::exchange(posts_at_last_call_, posts) + 1 ? lone_calls_ + 1 : 0;
  if (lone_calls_ < lone_calls_before_parking || state_ != state::running) return;
  lone_calls_ = 0;
  posts_for_parking_ = posts;
  io_.stop();
}

void store_thread::work_until(const std::function<void()>& start, const std::future<void>& end) {
  const auto end_loan = [](store_thread* self) { self->give_back(); };
  const std::unique_ptr<store_thread, decltype(end_loan)> loan{this, end_loan};
  io_.restart();
  if (clock::now() - last_borrowed_ > poll_before_sending_after) io_.poll();
  start();
  while (end.wait_for(0s) != std::future_status::ready) io_.run_one();
}

void store_thread::give_back() {
  const std::lock_guard hold{mutex_};
  last_borrowed_ = clock::now();
  state_ = state::parked;
  if (posts_ != ++posts_for_parking_) is_needed_.notify_one();
}

}  // namespace dripgate::redis::detail
