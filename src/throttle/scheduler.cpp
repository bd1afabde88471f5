#include "scheduler.hpp"

#include <algorithm>
#include <stdexcept>

#include <dripgate/detail/background.hpp>

namespace dripgate::detail {
namespace {

throttle_options checked(throttle_options options) {
  if (options.max_threads == 0 || options.max_waiters == 0 || options.slack.count() < 0 ||
      options.slack > max_period) {
    throw std::invalid_argument{
        "a throttle needs max_threads and max_waiters above 0, and a slack of 0 or more"};
  }
  if (!options.executor) options.executor = background_executor<background::throttles>();
  return options;
}

}  // namespace

scheduler::scheduler(const std::vector<limit_source>& limits, throttle_options options,
                     clock_ref clock)
    : options_{checked(std::move(options))}, limits_{limits, clock} {}

std::shared_ptr<scheduler> scheduler::make(const std::vector<limit_source>& limits,
                                           throttle_options options, clock_ref clock) {
  auto made = std::make_shared<scheduler>(limits, std::move(options), clock);
  const std::weak_ptr weak = made;
  made->timer_.emplace(made->executor(), made->limits_.clock(), [weak] {
    if (const auto self = weak.lock()) {
      self->update([&](releaser& /*waiters*/, instant /*now*/) {
        if (self->timer_) self->timer_->rang();
      });
    }
  });
  made->pool_ = std::make_shared<job_pool>([weak](std::size_t ended) {
    if (const auto self = weak.lock()) {
      self->update([ended](releaser& waiters, instant now) { waiters.free_threads(ended, now); });
    }
  });
  return made;
}

reply_route scheduler::route_of_replies() {
  return [this](reply_handler then) {
    return [self = shared_from_this(), then = std::move(then)](auto... reply) {
      bool is_taken = false;
      self->update([&](releaser& /*waiters*/, instant now) { is_taken = then({reply...}, now); });
      return is_taken;
    };
  };
}

/// Ends with the lock released, since to fail a job runs the user's code.
void scheduler::advance(instant now, std::unique_lock<std::mutex>& hold) {
  const manual_clock* const manual = limits_.clock().manual();
  while (true) {
    waiters_.advance(now);
    if (timer_) timer_->set(waiters_.next_event(manual == nullptr));
    // Another thread may have moved a manual clock past the alarm just before it was set.
    if (manual == nullptr || manual->now() == now) break;
    now = manual->now();
  }
  if (waiters_.size() == 0) {
    work_.reset();
  } else if (!work_) {
    work_.emplace(executor());
  }
  const std::vector failed = std::move(jobs_to_fail_);
  hold.unlock();
  for (const auto& [work, error] : failed) {
    work->fail(std::make_exception_ptr(std::system_error{error}));
  }
}

std::size_t scheduler::waiting() {
  if (is_inherited()) return 0;
  const std::lock_guard hold{mutex_};
  return waiters_.size();
}

void scheduler::enqueue(waiter& entrant, const wait_limit& limit) {
  if (is_inherited()) return finish(entrant, errc::inherited, {});
  entrant.obey(limit, *this);
  update([&](releaser& waiters, instant now) {
    if (entrant.is_cancelled) return finish(entrant, errc::cancelled, {});
    if (auto* const context = entrant.context();
        context != nullptr && contexts_.insert(context).second) {
      boost::asio::use_service<context_watch>(*context).add(weak_from_this());
    }
    entrant.deadline = std::max(limit.deadline(now), now);
    for (const claim& each : entrant.claims) recent_keys_.note(each);
    waiters.arrive(entrant, now);
  });
}

void scheduler::pause_for(time_span span) {
  update([&](releaser& waiters, instant now) {
    waiters.pause_until(later_by(now, span.get()));
    if (!waiters.is_closed()) recent_keys_.hold_for(span);
  });
}

void scheduler::cancel(waiter& target, std::error_code error, instant now) {
  target.is_cancelled = true;  // for one that has yet to arrive
  if (!target.is_waiting) return;
  waiters_.withdraw(target, now);
  finish(target, error, {});
}

void scheduler::finish(waiter& ended, std::error_code error, std::span<const decision> answers) {
  ended.part_from_slot();
  ended.finish(*this, error, answers);
}

receipt scheduler::make_receipt(const claim_list& claims, std::span<const decision> answers) {
  if (answers.size() != claims.size()) return {};
  if (!all_admit(answers)) return {span_of(claims), answers};
  // It keeps the throttle's own limits alive.
  std::shared_ptr<void> while_open = shared_from_this();
  if (options_.fail_early) {
    while_open = waiters_.estimates().open(span_of(claims), std::move(while_open),
                                           [this] { update(std::mem_fn(&releaser::note_slip)); });
  }
  return {span_of(claims), answers, std::move(while_open)};
}

void scheduler::start_or_fail(std::unique_ptr<job> work, std::error_code error) {
  try {
    if (!error) pool_->start(work);
  } catch (const std::system_error& fault) {
    error = fault.code();
  }
  if (error) {
    jobs_to_fail_.emplace_back(std::move(work), error);
  } else {
    waiters_.take_thread();
  }
}

void scheduler::watch(gate& limit) {
  // Only a limit that outlives the throttle can be known by its address.
  if (&limit == watched_own_limit_) return;
  limit.watchers().add(weak_from_this());
  if (std::ranges::count(limits_.gates(), &limit) > 0) watched_own_limit_ = &limit;
}

void scheduler::on_change(gate& changed, std::optional<key_digest> key) {
  update([&](releaser& waiters, instant now) { waiters.on_change(changed, key, now); });
}

void scheduler::leave(boost::asio::execution_context& ending) {
  std::vector<waiter*> orphans;
  update([&](releaser& waiters, instant now) {
    contexts_.erase(&ending);
    waiters.for_each([&](waiter& each) {
      if (each.context() != &ending) return;
      waiters.withdraw(each, now);
      each.part_from_slot();
      orphans.push_back(&each);
    });
  });
  for (waiter* const each : orphans) each->discard();
}

void scheduler::close() {
  update([&](releaser& waiters, instant now) {
    timer_.reset();
    waiters.close();
    waiters.for_each([&](waiter& each) { cancel(each, errc::closed, now); });
  });
}

}  // namespace dripgate::detail
