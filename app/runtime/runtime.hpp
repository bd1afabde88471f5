// What every server of the program has: an engine with its store, a thread for each core, the admin
// listener, and signals. The thread that calls `run` is the *control thread*, to which it belongs.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include <boost/asio/signal_set.hpp>

#include "config/settings.hpp"
#include "engine/desk.hpp"
#include "net/page_server.hpp"
#include "runtime/metrics.hpp"

namespace dripgate::app {

/// What a verb adds. It is called on the control thread.
class front {
 public:
  /// Reads the settings again, and passes them to `runtime::reload`. It may throw until then.
  virtual void reload() = 0;

  /// Stops accepting, and closes connections as they fall idle. Gives how long that may take.
  virtual nanoseconds begin_drain() = 0;
  virtual std::size_t connections() const = 0;

  virtual void add_metrics(metrics_page& page) const = 0;

 protected:
  ~front() = default;
};

struct worker_thread {
  worker_thread(asio::io_context& context, engine& shared, std::size_t index)
      : io{context}, own_desk{shared, index, io.get_executor()} {}

  asio::io_context& io;
  desk own_desk;
};

/// Fills in what depends on the machine.
settings with_thread_count(settings config);

class runtime {
 public:
  explicit runtime(const settings& config);

  asio::io_context& control() { return control_; }
  std::deque<worker_thread>& workers() { return workers_; }

  /// Puts the rules into force, all or nothing.
  void reload(const rule_set_settings& next) { engine_.reload(next); }

  /// Logs where the store and the admin listener are.
  void announce() const;

  /// Ends the process after SIGINT or SIGTERM.
  [[noreturn]] void run(front& served);

 private:
  task<> obey_signals();
  task<> warn_of_full_tables();
  void reload_front();
  task<> drain();
  task<> answer_admin(const page_request& asked) const;
  std::pair<bool, std::string> readiness() const;

  asio::io_context control_{1};
  asio::signal_set::rebind_executor<executor>::other signals_{control_, SIGINT, SIGTERM, SIGHUP};
  store_settings shared_;
  std::deque<asio::io_context> contexts_;  // one for each worker
  std::unique_ptr<redis::store> store_;    // may be null
  engine engine_;
  std::deque<worker_thread> workers_;
  std::optional<page_server> admin_;
  front* front_ = nullptr;
  bool is_draining_ = false;
};

}  // namespace dripgate::app
