#include <dripgate/throttle.hpp>

#include <condition_variable>
#include <stdexcept>
#include <string>

#include <dripgate/detail/scratch.hpp>

#include "scheduler.hpp"

namespace dripgate {
namespace {

class blocked_thread final : public detail::waiter {
 public:
  void finish(detail::scheduler& owner, std::error_code error,
              std::span<const decision> answers) override {
    const std::lock_guard hold{mutex_};
    if (takes_receipt) charged_ = owner.make_receipt(claims, answers);
    outcome_ = error;
    finished_.notify_one();
  }

  std::error_code wait(detail::scheduler& owner) {
    const bool must_keep_time = is_on_thread_of(owner.executor());
    std::unique_lock hold{mutex_};
    while (!outcome_) {
      if (!must_keep_time) {
        finished_.wait(hold);
      } else if (finished_.wait_for(hold, std::chrono::milliseconds{1}) ==
                 std::cv_status::timeout) {
        hold.unlock();
        owner.update([](auto&... /*unchanged*/) {});
        hold.lock();
      }
    }
    return *outcome_;
  }

  receipt take_receipt() { return std::move(charged_); }

 private:
  /// Then the timer may have no other thread to fire on.
  static bool is_on_thread_of(const boost::asio::any_io_executor& executor) {
    using plain = boost::asio::io_context::executor_type;
    return executor.target_type() == typeid(plain) &&
           executor.target<plain>()->running_in_this_thread();
  }

  std::mutex mutex_;
  std::condition_variable finished_;
  std::optional<std::error_code> outcome_;
  receipt charged_;
};

/// Fills in `charged`, unless that is null.
std::error_code block(const std::shared_ptr<detail::scheduler>& owner, detail::request& wanted,
                      const wait_limit& limit, receipt* charged) {
  detail::claim_list& claims = wanted.claims;
  detail::scratch<decision> answers{claims.size()};
  const auto pass = [&](detail::releaser& waiters, instant now) {
    return waiters.pass_if_idle(detail::span_of(claims), answers.get(), now);
  };
  if (!limit.stop().stop_requested() && owner->inspect(pass)) {
    if (charged != nullptr) *charged = owner->make_receipt(claims, answers.get());
    return {};
  }
  // A copy, since the throttle may be destroyed as soon as this waiter is in its queue.
  const std::shared_ptr alive = owner;  // NOLINT(performance-unnecessary-copy-initialization)
  blocked_thread caller;
  caller.ask_for(std::move(wanted));
  caller.takes_receipt = charged != nullptr;
  alive->enqueue(caller, limit);
  const std::error_code error = caller.wait(*alive);
  if (charged != nullptr) *charged = caller.take_receipt();
  return error;
}

void throw_if(std::error_code error) {
  if (error) throw std::system_error{error};
}

}  // namespace

throttle::throttle(const std::vector<limit_source>& limits, throttle_options options,
                   clock_ref clock)
    : scheduler_{detail::scheduler::make(limits, std::move(options), clock)} {}

throttle::~throttle() {
  if (scheduler_->is_inherited()) {
    // Kept for ever: to destroy its timer would change the parent's.
    std::ignore = std::make_unique<std::shared_ptr<detail::scheduler>>(scheduler_).release();
    return;
  }
  close();
  scheduler_->await_jobs();
}

detail::request throttle::resolve(const demand& wanted) const {
  if (scheduler_->is_inherited()) throw_if(errc::inherited);
  detail::request resolved;
  wanted.resolve(limits(), scheduler_->is_fair(), resolved);
  for (const claim& each : resolved.claims) scheduler_->limits().check_clock_of(*each.limit);
  return resolved;
}

detail::request throttle::resolve_without_receipt(const demand& wanted) const {
  detail::request resolved = resolve(wanted);
  if (std::ranges::any_of(resolved.claims, takes_places)) detail::throw_place_would_leak();
  return resolved;
}

void throttle::acquire(const demand& wanted, const wait_limit& limit) {
  detail::request resolved = resolve_without_receipt(wanted);
  throw_if(block(scheduler_, resolved, limit, nullptr));
}

bool throttle::try_acquire_for(const demand& wanted, const wait_limit& limit) {
  detail::request resolved = resolve_without_receipt(wanted);
  const std::error_code error = block(scheduler_, resolved, limit, nullptr);
  if (error && error != errc::timed_out && error != errc::cancelled) throw_if(error);
  return !error;
}

receipt throttle::reserve(const demand& estimate, const wait_limit& limit) {
  detail::request resolved = resolve(estimate);
  receipt charged;
  throw_if(block(scheduler_, resolved, limit, &charged));
  return charged;
}

joint_decision throttle::try_acquire(const demand& wanted) {
  detail::claim_list claims = resolve_without_receipt(wanted).claims;
  const auto wait = scheduler_->inspect([&](const detail::releaser& waiters, instant now) {
    if (waiters.is_closed()) throw_if(errc::closed);
    return waiters.wait_behind(detail::span_of(claims), now);
  });
  detail::scratch<decision> answers{claims.size()};
  throw_if(ask_all(detail::span_of(claims), answers.get(), wait ? intent::peek : intent::acquire));
  const joint_decision answer{answers.get()};
  if (!wait) return answer;
  for (const claim& each : claims) each.limit->count_call(false);
  return {answer.refused_for(*wait), answer.binding_index()};
}

bool throttle::foresee(std::span<const claim> claims, std::span<decision> answers) const {
  return scheduler_->inspect([&](const detail::releaser& waiters, instant now) {
    if (!waiters.wait_behind(claims, now)) return false;
    waiters.foresee(claims, 0, answers, now);
    return true;
  });
}

void throttle::set_policy(const any_policy& next) {
  if (limits().size() > 1) {
    throw std::invalid_argument{
        "this throttle has several limits: write set_policy(policy, index)"};
  }
  set_policy(next, 0);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the throttle does
void throttle::set_policy(const any_policy& next, std::size_t index) {
  limit(index).set_policy(next);
}

std::span<gate* const> throttle::limits() const { return scheduler_->limits().gates(); }

gate& throttle::limit(std::size_t index) const {
  if (index >= limits().size()) {
    throw std::out_of_range{"this throttle has no limit at index " + std::to_string(index)};
  }
  return *limits()[index];
}

void throttle::recheck() { scheduler_->update(std::mem_fn(&detail::releaser::recheck)); }

void throttle::pause_for(time_span span) { scheduler_->pause_for(span); }

void throttle::close() { scheduler_->close(); }
std::size_t throttle::waiting() const { return scheduler_->waiting(); }

}  // namespace dripgate
