// The control thread: it accepts connections for the workers, answers the admin listener, reloads
// and drains.
#include "serve/serve.hpp"

#include <sched.h>

#include <deque>
#include <thread>

#include <spdlog/spdlog.h>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_future.hpp>

#include "config/in_words.hpp"
#include "net/listener.hpp"
#include "open_store.hpp"
#include "serve/admin.hpp"
#include "serve/connection.hpp"
#include "usage_error.hpp"

namespace dripgate::app {
namespace {

constexpr std::size_t most_admin_connections = 256;

settings with_thread_count(settings config) {
  cpu_set_t usable{};
  sched_getaffinity(0, sizeof usable, &usable);
  if (config.fixed.threads == 0)
    config.fixed.threads = static_cast<std::size_t>(std::max(CPU_COUNT(&usable), 1));
  return config;
}

class server {
 public:
  server(const serve_flags& flags, settings config)
      : flags_{flags},
        fixed_{config.fixed},
        shared_{fixed_.threads, open_store(fixed_.store, true)},
        current_{std::make_shared<site>(std::move(config), shared_.store.get(), nullptr)},
        clients_{control_, parse_endpoint(fixed_.listen), "--listen"} {
    if (!fixed_.admin.empty()) admin_.emplace(control_, parse_endpoint(fixed_.admin), "--admin");
    for (std::size_t i = 0; i < fixed_.threads; ++i) workers_.emplace_back(i, shared_, current_);
  }

  void run() {
    for (worker& each : workers_) {
      std::thread{[&io = each.io, work = make_work_guard(each.io)] { io.run(); }}.detach();
    }
    spawn(control_, clients_.run([this]() -> auto& { return next_worker().io; },
                                 [this](tcp_socket socket) { hand_over(std::move(socket)); }));
    if (admin_) {
      spawn(control_, admin_->run([this]() -> auto& { return control_; },
                                  [this](tcp_socket socket) { accept_admin(std::move(socket)); }));
    }
    spawn(control_, obey_signals());
    announce();
    control_.run();
  }

 private:
  void announce() const {
    const settings& config = current_->config();
    if (shared_.store)
      spdlog::info("sharing limits through {}, with the prefix {:?}", shared_.store->location(),
                   fixed_.store.prefix);
    if (admin_)
      spdlog::info("/healthz, /readyz and /metrics are on {}", url_of(admin_->endpoint()));
    if (!fixed_.forward_auth.empty() && config.trusted_proxies.empty()) {
      spdlog::warn("every request will get 400 until you name the proxy with --trusted-proxy");
    }
    const std::string start =
        fmt::format("listening on {}, {}", url_of(clients_.endpoint()), service_in_words(config));
    if (config.rules.size() == 1)
      return spdlog::info("{}; {}", start, rule_in_words(config.rules.front(), config));
    for (const rule_settings& rule : config.rules)
      spdlog::info("rule {:?}: {}", rule.name, rule_in_words(rule, config));
    spdlog::info("{}", start);
  }

  worker& next_worker() {
    turn_ = (turn_ + 1) % workers_.size();
    return workers_[turn_];
  }

  void hand_over(tcp_socket socket) {
    if (shared_.connections >= fixed_.max_connections) {
      return turn_away(socket, "too many connections, retry later");
    }
    ++shared_.connections;
    worker& owner = workers_[turn_];
    spawn(owner.io, connection::serve(std::move(socket), owner));
  }

  void accept_admin(tcp_socket socket) {
    if (admin_connections_ == most_admin_connections)
      return turn_away(socket, "too many connections");
    ++admin_connections_;
    asio::co_spawn(control_.get_executor(), serve_admin(std::move(socket), shared_, current_),
                   [this](const std::exception_ptr& /*fault*/) { --admin_connections_; });
  }

  task<> obey_signals() {
    while (std::get<1>(co_await signals_.async_wait(as_result)) == SIGHUP) reload();
    spdlog::info("finishing the requests in flight; another signal stops at once");
    spawn(control_, drain());
    while (std::get<1>(co_await signals_.async_wait(as_result)) == SIGHUP) {
    }
    control_.stop();
  }

  void reload() try {
    if (!flags_.config_file) reject("there is no --config file");
    settings next = with_thread_count(load_settings(flags_));
    if (std::exchange(next.fixed, fixed_) != fixed_) {
      spdlog::warn(
          "listen, admin, threads, max_keys, max_connections, forward_auth and the store's "
          "settings keep their old values until a restart");
    }
    if (next.upstream.has_value() != current_->config().upstream.has_value()) {
      reject("adding or removing the upstream needs a restart");
    }
    current_ = std::make_shared<site>(std::move(next), shared_.store.get(), current_.get());
    for (worker& each : workers_) {
      // Waited for, so that once the line below is logged, every new request meets the new rules.
      asio::post(each.io, asio::use_future([&] { each.current = current_; })).wait();
    }
    shared_.waits.recheck();
    spdlog::info("reloaded {}: {} rules", *flags_.config_file, current_->rules().size());
  } catch (const std::exception& fault) {
    spdlog::error("not reloaded, so the old rules go on: {}", fault.what());
  }

  task<> drain() {
    shared_.draining = true;
    clients_.close();
    for (worker& each : workers_) {
      asio::post(each.io, [&each] {
        for (connection* const client : each.clients) client->close_if_idle();
      });
    }
    timer pause{control_};
    const instant end = default_clock::now() + current_->config().timeouts.drain;
    while (shared_.connections > 0 && default_clock::now() < end) {
      // In time for those that still wait their turn to get an answer.
      if (end - default_clock::now() < 500ms) shared_.waits.close();
      pause.expires_after(10ms);
      co_await pause.async_wait(as_result);
    }
    if (shared_.connections > 0)
      spdlog::warn("cutting off {} connections", shared_.connections.load());
    control_.stop();
  }

  const serve_flags& flags_;
  fixed_settings fixed_;
  asio::io_context control_{1};
  asio::signal_set::rebind_executor<executor>::other signals_{control_, SIGINT, SIGTERM, SIGHUP};
  services shared_;
  std::shared_ptr<const site> current_;
  listener clients_;
  std::optional<listener> admin_;
  std::size_t admin_connections_ = 0;
  std::deque<worker> workers_;
  std::size_t turn_ = 0;
};

}  // namespace

void serve(const serve_flags& flags) {
  server running{flags, with_thread_count(load_settings(flags))};
  running.run();
  // Connections that were cut off still have coroutines on the workers. Nothing needs saving.
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace dripgate::app
