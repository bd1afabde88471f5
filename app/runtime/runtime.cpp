#include "runtime/runtime.hpp"

#include <sched.h>

#include <algorithm>
#include <map>
#include <thread>

#include <spdlog/spdlog.h>

#include "config/endpoint.hpp"
#include "config/in_words.hpp"
#include "runtime/open_store.hpp"

namespace dripgate::app {
namespace {

constexpr std::size_t most_admin_connections = 256;

void log_refusal(const rule_settings& spec, const http::address& client, std::uint64_t skipped) {
  spdlog::info("rule {:?} {} {}{}", spec.name, spec.dry_run ? "would refuse" : "refused",
               client.to_string(),
               skipped == 0 ? "" : fmt::format(", and {} more since the last such line", skipped));
}

std::deque<asio::io_context> make_contexts(std::size_t count) {
  std::deque<asio::io_context> contexts;
  while (contexts.size() < count) contexts.emplace_back(1);
  return contexts;
}

/// A lone worker does the store's I/O itself. To hand each call over would double its work.
std::unique_ptr<redis::store> open_store_for(const store_settings& wanted,
                                             std::deque<asio::io_context>& workers) {
  redis::store_options options = warning_of_clashes(wanted);
  if (workers.size() > 1) return open_store(wanted, std::move(options));
  asio::io_context& io = workers.front();
  options.executor = io.get_executor();
  const std::jthread while_opening{[&io, work = make_work_guard(io)](const std::stop_token& end) {
    const std::stop_callback stop{end, [&io] { io.stop(); }};
    io.run();
  }};
  return open_store(wanted, std::move(options));
}

}  // namespace

settings with_thread_count(settings config) {
  cpu_set_t usable{};
  sched_getaffinity(0, sizeof usable, &usable);
  if (config.fixed.threads == 0) {
    config.fixed.threads = static_cast<std::size_t>(std::max(CPU_COUNT(&usable), 1));
  }
  return config;
}

runtime::runtime(const settings& config)
    : shared_{config.fixed.store},
      contexts_{make_contexts(config.fixed.threads)},
      store_{open_store_for(config.fixed.store, contexts_)},
      engine_{config,
              {.desks = config.fixed.threads,
               .max_keys = config.fixed.max_keys,
               .store = store_.get(),
               .lease = config.fixed.store.lease,
               .on_refusal = log_refusal}} {
  for (std::size_t i = 0; i < config.fixed.threads; ++i)
    workers_.emplace_back(contexts_[i], engine_, i);
  if (config.fixed.admin.empty()) return;
  admin_.emplace(control_, parse_endpoint(config.fixed.admin), "--admin",
                 page_server::bounds{most_admin_connections, config.timeouts.header});
}

void runtime::announce() const {
  if (store_) {
    spdlog::info("sharing limits through {}, with the prefix {:?}{}", store_->location(),
                 shared_.prefix, lease_in_words(shared_));
  }
  if (admin_) spdlog::info("/healthz, /readyz and /metrics are on {}", url_of(admin_->endpoint()));
}

void runtime::run(front& served) {
  front_ = &served;
  for (worker_thread& each : workers_) {
    std::thread{[&io = each.io, work = make_work_guard(each.io)] {
      io.restart();
      io.run();
    }}.detach();
  }
  if (admin_) admin_->start([this](const page_request& asked) { return answer_admin(asked); });
  spawn(control_, obey_signals());
  spawn(control_, warn_of_full_tables());
  control_.run();
  if (store_) store_->close_and_wait();  // for what its leases give back
  // Connections that were cut off still have coroutines on the workers.
  std::_Exit(EXIT_SUCCESS);
}

task<> runtime::obey_signals() {
  while (std::get<1>(co_await signals_.async_wait(as_result)) == SIGHUP) reload_front();
  spdlog::info("finishing the requests in flight; another signal stops at once");
  spawn(control_, drain());
  while (std::get<1>(co_await signals_.async_wait(as_result)) == SIGHUP) {
  }
  control_.stop();
}

task<> runtime::warn_of_full_tables() {
  std::map<std::string, std::uint64_t> last_seen;
  for (timer pause{control_};;) {
    bool has_warned = false;
    std::map<std::string, std::uint64_t> seen;
    for (const std::shared_ptr rules = engine_.rules().get(); const rule& each : rules->rules()) {
      const std::uint64_t overflowed = each.overflowed();
      if (overflowed == 0) continue;
      seen[each.spec().name] = overflowed;
      if (overflowed <= last_seen[each.spec().name]) continue;
      has_warned = true;
      spdlog::warn(
          "rule {:?} has more clients than max_keys, so new ones start with the use of those that "
          "it dropped, and under a small limit may be refused; raise max_keys",
          each.spec().name);
    }
    last_seen = std::move(seen);
    pause.expires_after(has_warned ? 60s : 2s);
    co_await pause.async_wait(as_result);
  }
}

void runtime::reload_front() {
  try {
    front_->reload();
  } catch (const std::exception& fault) {
    return spdlog::error("not reloaded, so the old rules go on: {}", fault.what());
  }
  for (worker_thread& each : workers_) asio::post(each.io, [&each] { each.own_desk.catch_up(); });
}

task<> runtime::drain() {
  is_draining_ = true;
  const instant end = default_clock::now() + front_->begin_drain();
  timer pause{control_};
  while (front_->connections() > 0 && default_clock::now() < end) {
    // In time for those that still wait their turn to get an answer.
    if (end - default_clock::now() < 500ms) engine_.end_waits();
    pause.expires_after(10ms);
    co_await pause.async_wait(as_result);
  }
  if (const std::size_t left = front_->connections())
    spdlog::warn("cutting off {} connections", left);
  control_.stop();
}

task<> runtime::answer_admin(const page_request& asked) const {
  const std::string path = asked.url.path();
  if (path == "/healthz") {
    asked.answer(is_draining_ ? 503 : 200, is_draining_ ? "draining\n" : "ok\n");
  } else if (path == "/readyz") {
    const auto [is_ready, reason] = readiness();
    asked.answer(is_ready ? 200 : 503, reason + '\n');
  } else if (path == "/metrics") {
    metrics_page page;
    page.add_rules(*engine_.rules().get());
    page.begin("store_errors_total", "Calls that the store did not answer.")
        .add(store_ ? store_->failures() : 0);
    front_->add_metrics(page);
    asked.answer(200, page.text());
  } else {
    asked.answer(404, "try /healthz, /readyz or /metrics\n");
  }
  co_return;
}

/// Whether this replica can decide, and why.
std::pair<bool, std::string> runtime::readiness() const {
  if (is_draining_) return {false, "draining"};
  const std::error_code fault = store_ ? store_->status() : std::error_code{};
  if (!fault) return {true, "ready"};
  const std::shared_ptr rules = engine_.rules().get();
  const auto is_dry = [](const rule& each) { return each.spec().dry_run; };
  const bool can_decide = store_->can_decide() || std::ranges::all_of(rules->rules(), is_dry);
  return {can_decide,
          (can_decide ? "deciding without the store: " : "cannot decide: ") + fault.message()};
}

}  // namespace dripgate::app
