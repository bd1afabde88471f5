#include "redis/limits/roll_call.hpp"

#include <algorithm>
#include <cstdlib>
#include <random>

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view roll_call_source =
#include "redis/limits/roll_call.lua.inc"
    ;

constexpr auto interval_while_up = 1s;
constexpr auto interval_while_down = 100ms;

}  // namespace

roll_call::roll_call(std::shared_ptr<transport> link, const store_options& options)
    : link_{std::move(link)},
      on_status_{options.on_status},
      key_{options.prefix + (options.when_failing == on_error::local ? ":processes" : ":others")},
      least_processes_{options.replicas},
      processes_{options.replicas} {
  std::random_device random;
  process_ = std::to_string(std::uniform_int_distribution<std::uint64_t>{}(random));
}

void roll_call::start(std::function<void()> on_answered) {
  on_answered_ = std::move(on_answered);
  ask();
}

void roll_call::ask() {
  if (closed_ || std::exchange(is_asking_, true)) return;
  link_->refresh();
  link_->when_surveyed(urgency::background, [self = shared_from_this()] {
    self->link_->send(route_of(self->link_->current_layout(), self->key_),
                      command({"EVAL", roll_call_source, "1", self->key_, self->process_}),
                      urgency::background,
                      [self](const outcome& answer) { self->on_answer(answer); });
  });
}

void roll_call::on_answer(const outcome& answer) {
  is_asking_ = false;
  if (closed_) return;
  if (answer.error == errc::store_overloaded) return ask_after(interval_while_down);
  const outcome result = answer.reply ? count(answer) : answer;
  report(result);
  ask_after(result.error ? interval_while_down : interval_while_up);
  if (!result.error) on_answered_();
  const std::lock_guard hold{mutex_};
  was_tried_ = true;
  tried_.notify_all();
}

outcome roll_call::count(const outcome& answer) {
  if (answer.is_error_reply()) {
    // Redis 7 words a command that a script may not run in three ways.
    const bool is_forbidden = answer.is_error_reply_about("NOPERM") ||
                              answer.is_error_reply_about("ACL failure") ||
                              answer.is_error_reply_about("The user executing");
    return {.error = is_forbidden ? errc::store_login_rejected : errc::store_failed,
            .reason = std::string{text_of(*answer.reply)}};
  }
  std::ranges::rotate(recent_counts_, recent_counts_.begin() + 1);
  recent_counts_.back() =
      static_cast<std::uint64_t>(std::max(std::abs(answer.reply->integer), 1LL));
  processes_ = std::max(std::ranges::max(recent_counts_), least_processes_);
  if (answer.reply->integer < 0) {
    return {.error = errc::store_failed, .reason = "it is full: raise its maxmemory"};
  }
  return link_->any_fault().value_or(outcome{});
}

void roll_call::report(const outcome& result) {
  if (closed_) return;
  std::unique_lock hold{mutex_};
  const bool was_down = static_cast<bool>(std::exchange(status_, result.error));
  hold.unlock();
  if (was_down == static_cast<bool>(result.error)) return;
  if (on_status_) on_status_(result.error, result.reason);
  if (result.error) ask_after(interval_while_down);
}

void roll_call::ask_after(std::chrono::nanoseconds delay) {
  link_->after(delay, [self = shared_from_this(), round = ++round_] {
    if (round == self->round_) self->ask();
  });
}

std::error_code roll_call::wait_until_tried() {
  std::unique_lock hold{mutex_};
  tried_.wait(hold, [this] { return was_tried_; });
  return status_;
}

std::error_code roll_call::status() {
  const std::lock_guard hold{mutex_};
  return was_tried_ || status_ ? status_ : errc::store_unreachable;
}

void roll_call::close() {
  closed_ = true;
  on_answered_ = {};
  const std::lock_guard hold{mutex_};
  status_ = errc::closed;
  was_tried_ = true;
  tried_.notify_all();
}

}  // namespace dripgate::redis::detail
