// The gateway's part of the control thread: it accepts connections for the workers.
#include "serve/serve.hpp"

#include <deque>

#include <spdlog/spdlog.h>

#include "config/endpoint.hpp"
#include "config/in_words.hpp"
#include "runtime/runtime.hpp"
#include "serve/connection.hpp"
#include "usage_error.hpp"

namespace dripgate::app {
namespace {

class gateway final : public front {
 public:
  gateway(const serve_flags& flags, const settings& config)
      : flags_{flags},
        fixed_{config.fixed},
        shared_{config},
        runtime_{config},
        clients_{runtime_.control(), parse_endpoint(fixed_.listen), "--listen"} {
    for (worker_thread& each : runtime_.workers())
      workers_.emplace_back(each.io, each.own_desk, shared_);
  }

  [[noreturn]] void run() {
    spawn(runtime_.control(),
          clients_.run([this]() -> auto& { return next_worker().io; },
                       [this](tcp_socket socket) { hand_over(std::move(socket)); }));
    runtime_.announce();
    announce(shared_.current.get()->config());
    runtime_.run(*this);
  }

 private:
  void announce(const settings& config) const {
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

  void reload() override {
    if (!flags_.config_file) reject("there is no --config file");
    settings next = with_thread_count(load_settings(flags_));
    if (std::exchange(next.fixed, fixed_) != fixed_) {
      spdlog::warn(
          "listen, admin, threads, max_keys, max_connections, forward_auth and the store's "
          "settings keep their old values until a restart");
    }
    const std::shared_ptr previous = shared_.current.get();
    if (next.upstream.has_value() != previous->config().upstream.has_value()) {
      reject("adding or removing the upstream needs a restart");
    }
    const auto fresh = std::make_shared<site>(std::move(next), previous->version() + 1);
    runtime_.reload(fresh->config());
    shared_.current.replace(fresh);
    spdlog::info("reloaded {}: {} rules", *flags_.config_file, fresh->config().rules.size());
  }

  nanoseconds begin_drain() override {
    shared_.draining = true;
    clients_.close();
    for (worker& each : workers_) {
      asio::post(each.io, [&each] {
        for (connection* const client : each.clients) client->close_if_idle();
      });
    }
    return shared_.current.get()->config().timeouts.drain;
  }

  std::size_t connections() const override { return shared_.connections; }

  void add_metrics(metrics_page& page) const override {
    page.begin("connections", "Open connections from clients.").add(connections());
    page.begin("upstream_errors_total", "Requests that the upstream failed.")
        .add(shared_.upstream_faults.total(gateway_state::unreachable), {{"kind", "failed"}})
        .add(shared_.upstream_faults.total(gateway_state::silent), {{"kind", "timeout"}});
    page.begin("request_duration_seconds",
               "From a request's head to its response's, waits included.")
        .add_histogram(shared_.latency);
  }

  const serve_flags& flags_;
  fixed_settings fixed_;
  gateway_state shared_;
  runtime runtime_;
  listener clients_;
  std::deque<worker> workers_;
  std::size_t turn_ = 0;
};

}  // namespace

void serve(const serve_flags& flags) {
  gateway{flags, with_thread_count(load_settings(flags))}.run();
}

}  // namespace dripgate::app
