#include "redis/transport/node.hpp"

#include <algorithm>
#include <random>

#include <dripgate/error.hpp>

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using std::chrono::steady_clock;

constexpr nanoseconds connect_timeout = 2s;
constexpr nanoseconds first_backoff = 20ms;
constexpr nanoseconds longest_backoff = 1s;

/// From half to all of `delay`, so that a fleet does not reconnect in step.
nanoseconds jittered(nanoseconds delay) {
  std::random_device random;
  return nanoseconds{std::uniform_int_distribution{delay.count() / 2, delay.count()}(random)};
}

/// As opposed to a server that is loading, busy or full, which time will mend.
bool rejects_login(const outcome& answer) {
  return std::ranges::any_of(
      std::array{"NOAUTH", "WRONGPASS", "NOPERM", "DENIED", "ERR AUTH", "ERR invalid password",
                 "ERR DB index", "ERR SELECT", "ERR Protocol error: unauthenticated"},
      [&](const char* start) { return answer.is_error_reply(start); });
}

std::vector<std::string> commands_for(const login& who) {
  std::vector<std::string> commands;
  if (!who.user.empty()) {
    commands.push_back(command({"AUTH", who.user, who.password}));
  } else if (!who.password.empty()) {
    commands.push_back(command({"AUTH", who.password}));
  }
  if (!who.database.empty() && who.database != "0") {
    commands.push_back(command({"SELECT", who.database}));
  }
  return commands;
}

}  // namespace

node::node(node_address address, node_settings settings)
    : address_{std::move(address)},
      settings_{std::move(settings)},
      attempt_{settings_.link.strand},
      hurry_{settings_.link.strand} {}

void node::send(std::string formatted, reply_handler handler) {
  if (ready_) return connection_->send(formatted, std::move(handler));
  if (fault_) return handler(outcome{*fault_});
  waiting_.emplace_back(std::move(formatted), std::move(handler));
  if (!connection_) connect();
}

void node::hurry() {
  if (waiting_.empty() || hurry_.is_set()) return;
  hurry_.set(steady_clock::now() + settings_.timeout, [self = shared_from_this()] {
    self->go_down(errc::store_timed_out, "no connection in time");
  });
}

void node::drop(std::error_code error, std::string reason) {
  if (connection_) connection_->close({.error = error, .reason = std::move(reason)});
}

void node::close() {
  closed_ = true;
  drop(errc::closed, "closed");
  attempt_.cancel();
  go_down(errc::closed, "closed");
}

void node::connect() {
  const auto on_closed = [weak = weak_from_this()](const outcome& fault) {
    if (const auto self = weak.lock()) self->on_closed(fault);
  };
  connection_ = std::make_shared<connection>(settings_.link, on_closed);
  connection_->open(address_);
  attempt_.set(
      steady_clock::now() + std::max(connect_timeout, settings_.timeout),
      [self = shared_from_this()] { self->drop(errc::store_timed_out, "no reply in time"); });
  greet();
}

void node::greet() {
  const auto check = [self = shared_from_this()](const outcome& answer) {
    if (!answer.is_error_reply()) return;
    self->drop(rejects_login(answer) ? errc::store_login_rejected : errc::store_unreachable,
               std::string{text_of(*answer.reply)});
  };
  for (const std::string& each : commands_for(settings_.who)) connection_->send(each, check);

  // Sentinel's guidelines: its answer may be stale, so a client checks the role itself.
  connection_->send(command({settings_.must_be_primary ? "ROLE" : "PING"}),
                    [self = shared_from_this(), check](const outcome& answer) {
                      if (!answer.is_error_reply("NOPERM")) check(answer);
                      if (answer.reply && self->connection_) self->on_greeted(answer);
                    });
}

void node::on_greeted(const outcome& answer) {
  const auto role = elements_of(*answer.reply);
  if (!role.empty() && text_of(*role.front()) != "master") {
    return drop(errc::store_unreachable, "it is not the primary");
  }
  ready_ = true;
  fault_.reset();
  backoff_ = {};
  attempt_.cancel();
  connection_->expect_replies_within(settings_.timeout);
  send_those_waiting();
}

void node::on_closed(const outcome& fault) {
  connection_.reset();
  const bool was_ready = std::exchange(ready_, false);
  if (closed_ || (was_ready && fault.error != errc::store_timed_out)) return;
  backoff_ = std::clamp(backoff_ * 2, first_backoff, longest_backoff);
  attempt_.set(steady_clock::now() + (was_ready ? 0ns : jittered(backoff_)),
               [self = shared_from_this()] { self->connect(); });
  go_down(fault.error, fault.reason);
}

void node::go_down(std::error_code error, const std::string& reason) {
  fault_ = {.error = error, .reason = address_.to_string() + ": " + reason};
  send_those_waiting();
}

void node::send_those_waiting() {
  hurry_.cancel();
  for (auto& [formatted, handler] : std::exchange(waiting_, {})) {
    send(std::move(formatted), std::move(handler));
  }
}

}  // namespace dripgate::redis::detail
