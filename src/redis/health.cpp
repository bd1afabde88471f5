#include "health.hpp"

#include <algorithm>
#include <random>

#include "script.hpp"

namespace dripgate::redis::detail {

using namespace std::chrono_literals;

constexpr auto interval_while_up = 1s;
constexpr auto interval_while_down = 100ms;

health::health(std::shared_ptr<router> routes, const asio::any_io_executor& strand,
               const store_options& options)
    : routes_{std::move(routes)},
      timer_{strand},
      on_status_{options.on_status},
      key_{options.prefix + (options.when_failing == on_error::local ? ":processes" : ":others")} {
  std::random_device random;
  process_ = std::to_string(std::uniform_int_distribution<std::uint64_t>{}(random));
}

void health::check() {
  if (checking_ || closed_) return;
  checking_ = true;
  routes_->refresh();
  routes_->when_settled([self = shared_from_this()] {
    const std::shared_ptr server = self->routes_->node_for(self->routes_->slot_of(self->key_));
    if (!server) return self->on_roll_call(self->routes_->fault());
    server->when_settled([self, server] {
      server->send(roll_call_command(self->key_, self->process_),
                   [self](const outcome& answer) { self->on_roll_call(answer); });
    });
  });
}

void health::on_roll_call(const outcome& answer) {
  checking_ = false;
  if (closed_) return;
  outcome result = answer;
  if (answer.is_error_reply("MOVED") || answer.is_error_reply("ASK ")) {
    return check_after(interval_while_down);  // its slot is on the move
  }
  if (answer.is_error_reply()) {
    result = {
        .error = answer.is_error_reply("NOPERM") ? errc::store_login_rejected : errc::store_failed,
        .reason = std::string{text_of(*answer.reply)}};
  } else if (answer.reply) {
    std::ranges::rotate(recent_counts_, recent_counts_.begin() + 1);
    recent_counts_.back() = static_cast<std::uint64_t>(std::max(answer.reply->integer, 1LL));
    processes_ = std::ranges::max(recent_counts_);
    result = routes_->any_fault().value_or(outcome{});
  }
  report(result.error, result.reason);
  check_after(result.error ? interval_while_down : interval_while_up);
  const std::lock_guard hold{mutex_};
  checked_once_ = true;
  tried_.notify_all();
}

void health::report(std::error_code error, std::string_view reason) {
  std::unique_lock hold{mutex_};
  const bool was_down = static_cast<bool>(std::exchange(status_, error));
  hold.unlock();
  if (was_down == static_cast<bool>(error) || closed_) return;
  if (on_status_) on_status_(error, reason);
  if (error) check_after(interval_while_down);
}

void health::check_after(std::chrono::nanoseconds delay) {
  timer_.expires_after(delay);
  timer_.async_wait([self = shared_from_this()](boost::system::error_code error) {
    if (!error) self->check();
  });
}

std::error_code health::wait_until_tried() {
  std::unique_lock hold{mutex_};
  tried_.wait(hold, [this] { return checked_once_; });
  return status_;
}

void health::close() {
  closed_ = true;
  timer_.cancel();
  const std::lock_guard hold{mutex_};
  status_ = errc::closed;
  checked_once_ = true;
  tried_.notify_all();
}

}  // namespace dripgate::redis::detail
