#include "client.hpp"

#include <algorithm>
#include <stdexcept>

#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>

#include <dripgate/detail/background.hpp>

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;

bool decides(const call& wanted) {
  return wanted.action == verb::peek || wanted.action == verb::acquire;
}

/// As opposed to a fault in the call or in its state, or a flood of calls, for which no fallback
/// may open the gates.
bool is_outage(std::error_code error) {
  return error && error != errc::store_state_unreadable && error != errc::store_slots_differ &&
         error != errc::store_overloaded && error != errc::closed;
}

/// Answers the claims whose policy has no state, and says whether any other is left.
bool answer_stateless(call& wanted) {
  bool any_state = false;
  wanted.answers.assign(wanted.claims.size(), unlimited_admission);
  for (std::size_t i = 0; i < wanted.claims.size(); ++i) {
    const target& each = wanted.targets[i];
    any_state = any_state || each.has_state();
    if (each.has_state()) continue;
    wanted.answers[i] = each.rule.visit(
        [&](const auto& rule) { return rule.check({}, {}, wanted.claims[i].cost); });
  }
  return any_state;
}

/// The background executor has one thread, so it needs no strand.
asio::any_io_executor serial(const asio::any_io_executor& given) {
  if (given) return asio::make_strand(given);
  return dripgate::detail::background_executor<dripgate::detail::background::stores>();
}

}  // namespace

client::client(std::string_view url, store_options options, clock_ref clock)
    : options_{std::move(options)},
      clock_{clock},
      strand_{serial(options_.executor)},
      routes_{std::make_shared<router>(location::parse(url), strand_, options_.timeout)},
      health_{std::make_shared<health>(routes_, strand_, options_)},
      refusals_{options_.refusal_memory} {
  if (options_.timeout <= 0ns || options_.timeout > 1h) {
    throw std::invalid_argument{"the store's timeout must be above zero and at most an hour"};
  }
}

std::shared_ptr<client> client::make(std::string_view url, store_options options, clock_ref clock) {
  auto made = std::make_shared<client>(url, std::move(options), clock);
  made->dispatcher_ =
      std::make_shared<dispatcher>(made->routes_, made->strand_, clock.manual() != nullptr);
  asio::post(made->strand_, [made] {
    // This keeps the client alive for its calls in flight, until `shut_down`.
    made->dispatcher_->listen([made](call& wanted, std::error_code error, std::string_view reason) {
      made->on_end(wanted, error, reason);
    });
    made->health_->start();
  });
  return made;
}

void client::submit(call_ptr wanted) {
  wanted->started = clock_.now();
  if (!answer_stateless(*wanted) ||
      (wanted->action == verb::acquire && refusals_.refuse(*wanted))) {
    return finish(*wanted, {});
  }
  if (!decides(*wanted)) refusals_.forget(*wanted);

  std::unique_lock hold{mutex_};
  if (closed_ || pending_ >= options_.max_pending) {
    const errc error = closed_ ? errc::closed : errc::store_overloaded;
    hold.unlock();
    return finish(*wanted, error);
  }
  ++pending_;
  wanted->deadline = std::chrono::steady_clock::now() + options_.timeout;
  inbox_.push_back(std::move(wanted));
  if (inbox_.size() == 1) asio::post(strand_, [self = shared_from_this()] { self->take_inbox(); });
}

void client::take_inbox() {
  std::unique_lock hold{mutex_};
  std::vector calls = std::exchange(inbox_, {});
  hold.unlock();
  dispatcher_->start(std::move(calls));
}

void client::on_end(call& wanted, std::error_code error, std::string_view reason) {
  if (is_outage(error)) health_->report(error, reason);
  if (!error && decides(wanted)) {
    if (wanted.action == verb::acquire) refusals_.remember(wanted, clock_.now());
    for (std::size_t i = 0; options_.when_failing == on_error::local && i < wanted.claims.size();
         ++i) {
      wanted.targets[i].limit->saw(wanted.claims[i].key, wanted.answers[i],
                                   std::max<std::uint64_t>(health_->processes(), 1));
    }
  }
  std::unique_lock hold{mutex_};
  const bool is_last = --pending_ == 0 && closed_;
  hold.unlock();
  finish(wanted, error);
  if (is_last) asio::post(strand_, [self = shared_from_this()] { self->shut_down(); });
}

void client::finish(call& wanted, std::error_code error) {
  if (error) {
    ++failures_;
    wanted.answers.assign(wanted.claims.size(), decision{});
  }
  if (is_outage(error) && decides(wanted)) {
    if (options_.when_failing == on_error::allow) {
      answer_stateless(wanted);
      for (claim& each : wanted.claims) each.epoch = not_charged;
      error = {};
    } else if (options_.when_failing == on_error::local && health_->processes() > 0) {
      decide_on_share(wanted);
      error = {};
    }
  }
  if (is_outage(error) && wanted.action == verb::settle &&
      options_.when_failing == on_error::local) {
    // The refund is lost with the call, but a debt still holds this process back.
    const std::uint64_t owed = dripgate::detail::excess(wanted.actual, wanted.claims[0].cost);
    claim debt = wanted.targets[0].limit->on_share(
        wanted.claims[0], std::max<std::uint64_t>(health_->processes(), 1));
    debt.cost = 0;
    debt.charged_at = clock_.now();
    debt.limit->settle(debt, owed);
  }
  if (const auto handler = std::exchange(wanted.handler, {})) {
    handler(error, span_of(wanted.claims), span_of(wanted.answers));
  }
}

void client::decide_on_share(call& wanted) {
  few<claim> local;
  for (std::size_t i = 0; i < wanted.claims.size(); ++i) {
    local.push_back(wanted.targets[i].limit->on_share(wanted.claims[i], health_->processes()));
  }
  std::ignore = ask_all(span_of(local), span_of(wanted.answers),
                        wanted.action == verb::acquire ? intent::acquire : intent::peek);
  const bool was_charged =
      wanted.action == verb::acquire && joint_decision{span_of(wanted.answers)};
  for (std::size_t i = 0; i < local.size(); ++i) {
    if (was_charged) wanted.targets[i].limit->spent_from_share(wanted.claims[i]);
    wanted.claims[i].charged_at = local[i].charged_at;
    wanted.claims[i].epoch = local[i].epoch | charged_on_share;
    // A cost too large for a share may fit again once the store is back.
    const any_policy& rule = wanted.targets[i].rule;
    if (wanted.answers[i].never() && local[i].cost <= rule.largest_cost()) {
      wanted.answers[i] =
          decision{decision::raw{.count = rule.count(), .period = rule.period()}}.held_for(1s);
    }
  }
}

void client::close() {
  const std::lock_guard hold{mutex_};
  if (!std::exchange(closed_, true) && pending_ == 0) {
    asio::post(strand_, [self = shared_from_this()] { self->shut_down(); });
  }
}

void client::shut_down() {
  health_->close();
  routes_->close();
  dispatcher_->close();
  const std::lock_guard hold{mutex_};
  shut_down_ = true;
  has_shut_down_.notify_all();
}

void client::drain() {
  if (options_.executor) return;
  std::unique_lock hold{mutex_};
  // The bound matters only when this is the background thread itself.
  has_shut_down_.wait_for(hold, 2 * options_.timeout, [this] { return shut_down_; });
}

}  // namespace dripgate::redis::detail

namespace dripgate::redis {

store::store(text_view url, store_options options, clock_ref clock)
    : client_{detail::client::make(url, std::move(options), clock)} {}

store::~store() {
  client_->close();
  client_->drain();
}

std::error_code store::wait_until_tried() { return client_->status().wait_until_tried(); }
void store::close() { client_->close(); }
const std::string& store::location() const { return client_->place().shown; }
std::string store::location_of(text_view url) { return detail::location::parse(url).shown; }
std::uint64_t store::failures() const { return client_->failures(); }
std::uint64_t store::processes() const { return client_->status().processes(); }

}  // namespace dripgate::redis
