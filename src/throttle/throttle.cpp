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
  void finish(detail::scheduler& /*owner*/, std::error_code error,
              const joint_decision& answer) override {
    const std::lock_guard hold{mutex_};
    outcome_ = {error, answer};
    finished_.notify_one();
  }

  std::pair<std::error_code, joint_decision> wait() {
    std::unique_lock hold{mutex_};
    while (!outcome_) finished_.wait(hold);
    return *outcome_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable finished_;
  std::optional<std::pair<std::error_code, joint_decision>> outcome_;
};

/// Leaves the claims as they were charged.
std::error_code block(const std::shared_ptr<detail::scheduler>& owner, detail::claim_list& claims,
                      const wait_limit& limit, joint_decision& answer) {
  if (!limit.stop().stop_requested() && owner->pass_if_idle(detail::span_of(claims), answer)) {
    return {};
  }
  blocked_thread caller;
  caller.claims = claims;
  // A copy, since the throttle may be destroyed as soon as this waiter is in its queue.
  std::shared_ptr { owner } -> enqueue(caller, limit);
  std::error_code error;
  std::tie(error, answer) = caller.wait();
  claims = caller.claims;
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

detail::claim_list throttle::resolve(const demand& wanted) const {
  if (scheduler_->is_inherited()) throw_if(errc::inherited);
  detail::claim_list claims;
  wanted.resolve(scheduler_->limits(), claims);
  for (const claim& each : claims) scheduler_->check_clock_of(*each.limit);
  return claims;
}

void throttle::acquire(const demand& wanted, const wait_limit& limit) {
  detail::claim_list claims = resolve(wanted);
  joint_decision answer;
  throw_if(block(scheduler_, claims, limit, answer));
}

bool throttle::try_acquire_for(const demand& wanted, const wait_limit& limit) {
  detail::claim_list claims = resolve(wanted);
  joint_decision answer;
  const std::error_code error = block(scheduler_, claims, limit, answer);
  if (error && error != errc::timed_out && error != errc::cancelled) throw_if(error);
  return !error;
}

receipt throttle::reserve(const demand& estimate, const wait_limit& limit) {
  const std::shared_ptr owner = scheduler_;
  detail::claim_list claims = resolve(estimate);
  joint_decision answer;
  throw_if(block(owner, claims, limit, answer));
  return make_receipt(*owner, answer, claims);
}

joint_decision throttle::try_acquire(const demand& wanted) {
  detail::claim_list claims = resolve(wanted);
  const auto wait = scheduler_->held_for(detail::span_of(claims));
  detail::scratch<decision> answers{claims.size()};
  throw_if(ask_all(detail::span_of(claims), answers.get(), wait ? intent::peek : intent::acquire));
  const joint_decision answer{answers.get()};
  return wait ? joint_decision{answer.held_for(*wait), answer.binding_index()} : answer;
}

std::optional<std::chrono::nanoseconds> throttle::held_for(const demand& wanted) const {
  detail::claim_list claims = resolve(wanted);
  return scheduler_->held_for(detail::span_of(claims));
}

void throttle::set_policy(const any_policy& next) {
  if (scheduler_->limits().size() > 1) {
    throw std::invalid_argument{
        "this throttle has several limits: write set_policy(policy, index)"};
  }
  set_policy(next, 0);
}

void throttle::set_policy(const any_policy& next, std::size_t index) {
  if (index >= scheduler_->limits().size()) {
    throw std::out_of_range{"this throttle has no limit at index " + std::to_string(index)};
  }
  scheduler_->limits()[index]->replace_policy(next);
  recheck();
}

void throttle::recheck() { scheduler_->recheck(); }
void throttle::pause_for(time_span span) { scheduler_->pause_for(span.get()); }
void throttle::close() { scheduler_->close(); }
std::size_t throttle::waiting() const { return scheduler_->waiting(); }

namespace detail {

void enqueue(scheduler& owner, waiter& entrant, const wait_limit& limit) {
  owner.shared_from_this()->enqueue(entrant, limit);
}

void canceller::operator()() const {
  std::shared_ptr { owner } -> cancel(*target);
}

slot_canceller::slot_canceller(const std::shared_ptr<scheduler>& owner, waiter& target)
    : owner_{owner}, target_{&target} {
  target.in_slot_ = this;
}

slot_canceller::~slot_canceller() {
  if (target_ == nullptr) return;
  if (const std::shared_ptr owner = owner_.lock()) owner->forget(*this);
}

void slot_canceller::operator()(boost::asio::cancellation_type kind) {
  if (kind == boost::asio::cancellation_type::none || target_ == nullptr) return;
  if (const std::shared_ptr owner = owner_.lock()) owner->cancel(*this);
}

const boost::asio::any_io_executor& executor_of(const scheduler& owner) { return owner.executor(); }

void job::finish(scheduler& owner, std::error_code error, const joint_decision& /*answer*/) {
  owner.start_or_fail(std::unique_ptr<job>{this}, error);
}

receipt make_receipt(scheduler& owner, const joint_decision& answer, const claim_list& charged) {
  return {
      answer,
      {charged.begin(), charged.end()},
      [alive = owner.shared_from_this()](std::span<const claim> settled) { alive->wake(settled); }};
}

}  // namespace detail
}  // namespace dripgate
