#include "serve/checkpoint.hpp"

#include <spdlog/spdlog.h>

#include "net/listener.hpp"

namespace dripgate::app {
namespace {

struct hang_up_watch {
  admission* waiting;  // null once the wait is over
  bool has_hung_up = false;
};

task<> watch_for_hang_up(std::shared_ptr<channel> client, std::shared_ptr<hang_up_watch> watch) {
  if (watch->waiting == nullptr) co_return;
  co_await client->socket().async_wait(tcp_socket::wait_read, as_result);
  // A body or a further request keeps the socket readable, so then it can only be polled.
  timer pause{client->socket().get_executor()};
  while (watch->waiting != nullptr && !client->has_hung_up()) {
    pause.expires_after(50ms);
    co_await pause.async_wait(as_result);
  }
  if (watch->waiting == nullptr) co_return;
  watch->has_hung_up = true;
  watch->waiting->abandon();
}

}  // namespace

bool checkpoint::decide_now(const request& asked) {
  const bool is_decided = admission_.admit(asked);
  if (admission_.chosen().counts_by_address) warn_once_of_forwarding(asked);
  if (is_decided) translate();
  return is_decided;
}

task<bool> checkpoint::decide_later(channel& client) {
  std::shared_ptr<hang_up_watch> watch;
  const auto start_watch = [&] {
    watch = std::make_shared<hang_up_watch>(hang_up_watch{&admission_});
    spawn(worker_->io, watch_for_hang_up(client.shared_from_this(), watch));
  };
  task<> deciding = admission_.admit_later(std::cref(start_watch));
  try {
    co_await std::move(deciding);
  } catch (...) {
    if (watch) watch->waiting = nullptr;
    throw;
  }
  translate();
  if (!watch) co_return true;
  watch->waiting = nullptr;
  client.cancel();
  co_return !watch->has_hung_up || verdict_.admitted();
}

void checkpoint::refuse(unsigned status, std::string_view reason) {
  verdict_.clear();
  verdict_.fail(status, reason);
}

void checkpoint::translate() {
  const selection& chosen = admission_.chosen();
  if (!chosen.objection.empty()) return refuse(400, chosen.objection);
  if (admission_.error() == errc::closed) return refuse(503, "shutting down, retry later");
  if (admission_.error()) return refuse(503, http::store_unavailable);
  verdict_.clear();
  const std::span decisions = admission_.receipt().decisions();
  for (std::size_t i = 0; i < decisions.size(); ++i) {
    verdict_.add(decisions[i], chosen.matches[i].name);
  }
}

void checkpoint::warn_once_of_forwarding(const request& asked) const {
  std::atomic<bool>& warned = worker_->shared.warned_of_forwarding;
  if (warned.load(std::memory_order_relaxed) || asked.header_lines("X-Forwarded-For").empty() ||
      admission_.chosen().rules->addresses().trusts(asked.peer()) || warned.exchange(true)) {
    return;
  }
  spdlog::warn(
      "ignoring X-Forwarded-For from {0}; if that is your proxy, all its clients share one "
      "limit until you add --trusted-proxy {0}",
      asked.peer().to_string());
}

}  // namespace dripgate::app
