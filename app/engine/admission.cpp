#include "engine/admission.hpp"

#include <algorithm>

#include <boost/asio/bind_cancellation_slot.hpp>

#include <dripgate/async_ask.hpp>

namespace dripgate::app {

bool admission::admit(const attributes& call) {
  call_ = &call;
  arrived_.reset();
  is_returning_ = false;
  is_abandoned_ = false;
  next_ = begin();
  return next_ == step::none;
}

task<> admission::admit_later(std::function<void()> before_wait) {
  while (next_ != step::none) {
    if (is_abandoned_) {
      next_ = refuse_abandoned();
    } else if (chosen_.rules != desk_->catch_up()) {
      next_ = begin();
    } else if (next_ == step::wait) {
      if (before_wait) std::exchange(before_wait, {})();
      next_ = co_await wait_turn();
    } else {
      next_ = co_await ask_store(next_ == step::ask ? intent::acquire : intent::peek);
    }
  }
}

void admission::abandon() {
  is_abandoned_ = true;
  end_wait_.emit(asio::cancellation_type::terminal);
}

admission::step admission::begin() {
  chosen_.choose(desk_->catch_up(), *call_);
  answers_.assign(chosen_.claims.size(), unlimited_admission);
  if (!chosen_.objection.empty()) return step::none;
  if (chosen_.may_wait && !arrived_) arrived_ = desk_->shared().clock().now();

  is_behind_ = chosen_.may_wait && desk_->shared().waits().foresee(chosen_.claims, answers_);
  if (!is_behind_) {
    return ask_now(chosen_.claims, answers_, intent::acquire) ? after_answers() : step::ask;
  }
  // A key that is spent must not take a place in the queue of a limit that others share.
  const auto is_unknown = [this](std::size_t i) {
    return answers_[i].unlimited() && !policy_of(chosen_.claims[i]).is_unlimited();
  };
  for (std::size_t i = 0; i < answers_.size() && deadline(); ++i) {
    if (is_unknown(i)) return step::look;
  }
  return after_answers();
}

admission::step admission::after_answers() {
  const bool is_charged = !is_behind_ && all_admit(answers_);
  return !is_charged && chosen_.may_wait && deadline() ? step::wait : conclude({});
}

/// The shortest wait of the rules that refuse the call, or of any that waits if it is only behind
/// others. Nothing, if a rule would not wait until the call fits.
std::optional<instant> admission::deadline() const {
  const nanoseconds waited = desk_->shared().clock().now() - *arrived_;
  const bool is_refused = !all_admit(answers_);
  nanoseconds shortest = max_period;
  for (std::size_t i = 0; i < answers_.size(); ++i) {
    const nanoseconds wait = chosen_.matches[i].of->wait();
    const bool is_too_late =
        answers_[i].retry_after() > wait - waited && !(is_behind_ && is_returning_);
    if (!answers_[i] && (wait == 0s || is_too_late)) return std::nullopt;
    if (is_refused ? !answers_[i] : wait > 0s) shortest = std::min(shortest, wait);
  }
  return *arrived_ + shortest;
}

task<admission::step> admission::ask_store(intent purpose) {
  auto [error, answers] = co_await async_ask_all(chosen_.claims, purpose, as_result);
  if (error) co_return conclude(error);
  answers_ = std::move(answers);
  if (is_behind_) {
    is_returning_ = false;  // so that `deadline` judges these answers, which are its limits' own
    is_returning_ = deadline().has_value();
    desk_->shared().waits().foresee(chosen_.claims, answers_);
  }
  co_return after_answers();
}

task<admission::step> admission::wait_turn() {
  desk_->add_waiting(*this);
  count_waiting(1);
  auto cancellable = asio::bind_cancellation_slot(end_wait_.slot(), as_result);
  wait_limit limit{deadline().value_or(*arrived_)};
  limit.arrived_at(*arrived_);
  const auto [error, outcome] =
      co_await desk_->shared().waits().async_reserve(chosen_.claims, limit, std::move(cancellable));
  is_returning_ = true;
  count_waiting(-1);
  unlink();

  if (error && is_abandoned_) co_return refuse_abandoned();
  const bool is_outdated = chosen_.rules != desk_->catch_up();
  if (error == asio::error::operation_aborted || (error && is_outdated)) co_return begin();
  if (outcome.decisions().empty()) co_return conclude(error);
  std::ranges::copy(outcome.claims(), chosen_.claims.begin());
  std::ranges::copy(outcome.decisions(), answers_.begin());
  co_return conclude({});
}

admission::step admission::refuse_abandoned() {
  if (all_admit(answers_)) answers_.front() = answers_.front().refused_for(1s);
  return conclude({});
}

void admission::on_reload(const std::shared_ptr<const rule_set>& rules) {
  selection next;
  next.choose(rules, *call_);
  if (next.waits_alike(chosen_)) {
    chosen_ = std::move(next);
  } else {
    end_wait_.emit(asio::cancellation_type::total);  // which wastes no charge that is on its way
  }
}

void admission::count_waiting(std::int64_t change) const {
  for (const selection::match& each : chosen_.matches) {
    each.of->counts().add(desk_->index(), rule::waiting, change);
  }
}

admission::step admission::conclude(std::error_code error) {
  error_ = error;
  if (error) return step::none;
  receipt_.assign(chosen_.claims, answers_);
  for (std::size_t i = 0; i < answers_.size(); ++i) {
    const rule& matched = *chosen_.matches[i].of;
    if (receipt_) matched.counts().add(desk_->index(), rule::admitted);
    if (!answers_[i]) matched.note_refusal(desk_->index(), chosen_.client);
  }
  if (receipt_) desk_->dry_run(chosen_);
  return step::none;
}

}  // namespace dripgate::app
