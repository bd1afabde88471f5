#include "serve/admission.hpp"

#include <algorithm>
#include <stop_token>

#include <spdlog/spdlog.h>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

#include <dripgate/async_ask.hpp>

namespace dripgate::app {
namespace {

constexpr std::size_t most_rules_per_request = 100;

/// Requests a stop when the client hangs up, and ends when anyone has.
task<> watch_for_hang_up(std::shared_ptr<channel> client, std::stop_source stop) {
  if (stop.stop_requested()) co_return;
  co_await client->socket().async_wait(tcp_socket::wait_read, as_result);
  // A body or a further request keeps the socket readable, so then it can only be polled.
  timer pause{client->socket().get_executor()};
  while (!stop.stop_requested() && !client->has_hung_up()) {
    pause.expires_after(50ms);
    co_await pause.async_wait(as_result);
  }
  stop.request_stop();
}

}  // namespace

bool admission::decide_now(const site& rules, const request& asked) {
  site_ = &rules;
  verdict_.clear();
  select(rules, asked);
  const std::span claims = charges_.claims();
  answers_.resize(claims.size());
  if (!claims.empty() && claims.front().limit->is_remote()) return asked_ = false;

  asked_ = !is_behind_a_queue();
  if (!asked_) return false;
  std::ignore = ask_all(claims, answers_, intent::acquire);
  if (allowed_wait() > 0s) return false;
  conclude({});
  return true;
}

task<bool> admission::decide_later(channel& client) {
  const bool is_behind = !asked_ && is_behind_a_queue();
  bool hung_up = false;
  error_code error;
  if (!asked_) error = co_await ask(is_behind ? intent::peek : intent::acquire);
  if (is_behind) hold_back(1ns);

  if (const nanoseconds longest = error ? 0s : allowed_wait(); longest > 0s) {
    error = co_await wait_turn(client, longest);
    hung_up = error == asio::error::operation_aborted;
    if (!error) {
      co_await ask(intent::peek, true);
    } else if (hung_up || error == errc::timed_out || error == errc::queue_full ||
               error == errc::cost_never_fits) {
      error = co_await ask(intent::peek);
      hold_back(1s);
    }
  }
  conclude(error);
  co_return !hung_up;
}

void admission::refuse(unsigned status, std::string_view reason) {
  verdict_.clear();
  verdict_.fail(status, reason);
}

void admission::select(const site& rules, const request& asked) {
  matched_.clear();
  dry_runs_.clear();
  charges_.clear();
  may_wait_ = false;
  for (const std::string& exempt : rules.config().exempt_paths) {
    if (is_exempt(asked.target(), exempt)) return;
  }
  client_ = rules.addresses().client(asked);
  path_.assign(asked.target());
  const std::string_view host = host_name(asked.authority());
  const auto holds_client = [this](const http::network& each) { return each.contains(client_); };

  rules.for_each_candidate(path_, [&](const rule& each) {
    if (!each.scope().matches(asked.method(), host, path_) ||
        std::ranges::any_of(each.spec().exempt, holds_client))
      return;
    if (each.spec().by.from == key_source::kind::ip) warn_once_of_forwarding(rules, asked);
    try {
      const auto [wanted, name] = each.charge_for(asked, rules.addresses(), client_);
      if (each.spec().dry_run) return dry_runs_.push_back({&each, wanted});
      matched_.push_back(&each);
      charges_.add(wanted, name);
      may_wait_ = may_wait_ || each.wait() > 0s;
    } catch (const http::bad_request&) {
      if (!each.spec().dry_run) throw;
      each.note_refusal(worker_->index, client_);
    }
  });
  if (matched_.size() > most_rules_per_request)
    throw http::bad_request{"the request matches over 100 rules"};
}

void admission::warn_once_of_forwarding(const site& rules, const request& asked) const {
  std::atomic<bool>& warned = worker_->shared.warned_of_forwarding;
  if (warned.load(std::memory_order_relaxed) || asked.header_lines("X-Forwarded-For").empty() ||
      rules.addresses().trusts(asked.peer()) || warned.exchange(true)) {
    return;
  }
  spdlog::warn(
      "ignoring X-Forwarded-For from {0}; if that is your proxy, all its clients share one "
      "limit until you add --trusted-proxy {0}",
      asked.peer().to_string());
}

bool admission::is_behind_a_queue() {
  // A drain closes the queue.
  return may_wait_ && !worker_->shared.draining &&
         worker_->shared.waits.held_for(std::span<const claim>{charges_.claims()});
}

/// Zero unless the request is refused, and every rule that refuses it would wait long enough.
nanoseconds admission::allowed_wait() const {
  nanoseconds shortest = nanoseconds::max();
  for (std::size_t i = 0; may_wait_ && i < matched_.size(); ++i) {
    if (answers_[i]) continue;
    if (answers_[i].retry_after() > matched_[i]->wait()) return 0s;
    shortest = std::min(shortest, matched_[i]->wait());
  }
  return shortest == nanoseconds::max() ? 0s : shortest;
}

/// With `for_free` it only refreshes the headers of a request that has been charged already.
task<error_code> admission::ask(intent purpose, bool for_free) {
  std::vector<claim> claims(charges_.claims().begin(), charges_.claims().end());
  for (claim& each : claims) each.cost = for_free ? 0 : each.cost;
  auto [error, answers] = co_await async_ask_all(std::move(claims), purpose, as_result);
  if (error && for_free) answers.assign(answers.size(), unlimited_admission);
  answers_ = std::move(answers);
  co_return error;
}

task<error_code> admission::wait_turn(channel& client, nanoseconds longest) {
  const auto count_waiting = [this](std::int64_t change) {
    for (const rule* const each : matched_)
      each->counts().add(worker_->index, rule::waiting, change);
  };
  std::stop_source stop;  // NOLINT(misc-const-correctness): only libstdc++ would allow it
  asio::co_spawn(worker_->io.get_executor(), watch_for_hang_up(client.shared_from_this(), stop),
                 asio::detached);
  count_waiting(1);
  const auto [error] = co_await worker_->shared.waits.async_acquire(
      std::span<const claim>{charges_.claims()}, {longest, stop.get_token()}, as_result);
  count_waiting(-1);
  stop.request_stop();
  client.cancel();
  co_return error;
}

/// If no limit refuses by itself, those that have a queue do, on its behalf.
void admission::hold_back(nanoseconds wait) {
  if (!joint_decision{answers_}) return;
  for (std::size_t i = 0; i < matched_.size(); ++i) {
    if (matched_[i]->wait() > 0s) answers_[i] = answers_[i].held_for(wait);
  }
}

void admission::conclude(std::error_code error) {
  charges_.report(error, answers_, verdict_);
  for (std::size_t i = 0; !error && i < matched_.size(); ++i) {
    if (verdict_.admitted()) matched_[i]->counts().add(worker_->index, rule::admitted);
    if (!answers_[i]) matched_[i]->note_refusal(worker_->index, client_);
  }
  if (verdict_.admitted()) rehearse();
}

/// Each dry rule decides alone, and the request does not wait for it.
void admission::rehearse() {
  for (const rehearsal& each : dry_runs_) {
    // The site keeps the rule alive until the answer comes.
    const auto count = [dry = each.dry, keep = site_->shared_from_this(), index = worker_->index,
                        client = client_](error_code error, const decision& answer) {
      if (error) dry->counts().add(index, rule::untried);
      if (!error && answer) dry->counts().add(index, rule::admitted);
      if (!error && !answer) dry->note_refusal(index, client);
    };
    async_try_acquire_all({each.wanted}, asio::bind_executor(worker_->io, count));
  }
}

}  // namespace dripgate::app
