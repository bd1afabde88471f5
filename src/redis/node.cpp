#include "node.hpp"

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
                 "ERR DB index", "ERR SELECT", "ERR The user executing", "ERR ACL failure",
                 "ERR Protocol error: unauthenticated"},
      [&](const char* start) { return answer.is_error_reply(start); });
}

}  // namespace

node::node(node_address address, node_settings settings)
    : address_{std::move(address)}, settings_{std::move(settings)}, timer_{settings_.strand} {}

void node::when_settled(std::function<void()> action) {
  if (ready_ || fault_) return action();
  until_settled_.push_back(std::move(action));
  if (!connection_) connect();
}

void node::send(std::string_view formatted, reply_handler handler) {
  if (!ready_) {
    return handler(
        fault_.value_or(outcome{.error = errc::store_unreachable, .reason = "reconnecting"}));
  }
  sent_at_.push_back(steady_clock::now());
  connection_->send(
      formatted, [self = shared_from_this(), handler = std::move(handler)](const outcome& answer) {
        if (answer.reply) self->sent_at_.pop_front();
        handler(answer);
      });
  if (!watching_) watch_for_silence();
}

void node::watch_for_silence() {
  watching_ = !sent_at_.empty();
  if (!watching_) return;
  const nanoseconds left = sent_at_.front() + settings_.timeout - steady_clock::now();
  if (left <= 0ns) return drop(errc::store_timed_out, "no reply in time");
  after(left, [](node& self) { self.watch_for_silence(); });
}

void node::drop(std::error_code error, const std::string& reason) {
  if (connection_) connection_->close(error, reason);
}

void node::suspect() {
  if (ready_ || fault_ || !connection_) return;
  fault_ = {.error = errc::store_timed_out, .reason = address_.to_string() + ": no reply in time"};
  settle();
}

void node::close() {
  closed_ = true;
  drop(errc::closed, "closed");
  fault_ = {.error = errc::closed, .reason = "closed"};
  timer_.cancel();
}

void node::connect() {
  if (closed_) return;
  connection_ = std::make_shared<connection>(settings_.strand, settings_.tls,
                                             [weak = weak_from_this()](const outcome& fault) {
                                               if (const auto self = weak.lock())
                                                 self->on_closed(fault);
                                             });
  connection_->open(address_);
  after(std::max(connect_timeout, settings_.timeout),
        [](node& self) { self.drop(errc::store_timed_out, "no reply in time"); });
  greet();
}

void node::greet() {
  const auto check = [self = shared_from_this()](const outcome& answer) {
    if (!answer.is_error_reply()) return;
    self->drop(rejects_login(answer) ? errc::store_login_rejected : errc::store_unreachable,
               std::string{text_of(*answer.reply)});
  };
  for (const std::string& each : settings_.greeting) connection_->send(each, check);

  // Sentinel's guidelines: its answer may be stale, so a client checks the role itself.
  const std::string last = command({settings_.must_be_primary ? "ROLE" : "PING"});
  connection_->send(last, [self = shared_from_this()](const outcome& answer) {
    if (!answer.reply) return;
    const auto role = elements_of(*answer.reply);
    if (!role.empty() && text_of(*role.front()) != "master") {
      return self->drop(errc::store_unreachable, "it is not the primary");
    }
    self->ready_ = true;
    self->fault_.reset();
    self->backoff_ = {};
    ++self->timer_round_;
    self->timer_.cancel();
    self->settle();
  });
}

void node::on_closed(const outcome& fault) {
  connection_.reset();
  sent_at_.clear();
  watching_ = false;
  ++timer_round_;
  if (std::exchange(ready_, false)) return;  // the next command reconnects
  fault_ = {.error = fault.error, .reason = address_.to_string() + ": " + fault.reason};
  backoff_ = std::clamp(backoff_ * 2, first_backoff, longest_backoff);
  after(jittered(backoff_), [](node& self) { self.connect(); });
  settle();
}

void node::settle() {
  for (const auto& action : std::exchange(until_settled_, {})) when_settled(action);
}

void node::after(nanoseconds delay, void (*action)(node&)) {
  timer_.expires_after(delay);
  // Cancelling misses a timer that has already fired; the round does not.
  timer_.async_wait(
      [self = shared_from_this(), round = ++timer_round_, action](boost::system::error_code error) {
        if (!error && round == self->timer_round_) action(*self);
      });
}

}  // namespace dripgate::redis::detail
