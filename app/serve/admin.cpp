#include "serve/admin.hpp"

#include "net/message_reader.hpp"
#include "net/response.hpp"
#include "serve/metrics.hpp"

namespace dripgate::app {
namespace {

/// Whether this replica can decide, and why.
std::pair<bool, std::string> readiness_of(const services& shared) {
  if (shared.draining) return {false, "draining"};
  const std::error_code fault = shared.store ? shared.store->status() : std::error_code{};
  if (!fault) return {true, "ready"};
  const bool can_decide = shared.store->can_decide();
  return {can_decide,
          (can_decide ? "deciding without the store: " : "cannot decide: ") + fault.message()};
}

}  // namespace

task<> serve_admin(tcp_socket socket, const services& shared,
                   const std::shared_ptr<const site>& current) {
  const auto client = std::make_shared<channel>(std::move(socket));
  const nanoseconds timeout = current->config().timeouts.header;
  request_reader reader;
  const progress got = co_await reader.await_head(*client, client->now() + timeout);
  if (got == progress::need_more) co_return;

  const auto answer = [&](unsigned status, std::string_view text) {
    append_status_line(client->output(), status);
    append_text(client->output(), text, {}, {.headless = reader.head().known_method == verb::head});
  };
  const std::string_view target = got == progress::done ? reader.head().target : "";
  const std::string_view path = target.substr(0, target.find('?'));
  if (path == "/healthz") {
    answer(shared.draining ? 503 : 200, shared.draining ? "draining\n" : "ok\n");
  } else if (path == "/readyz") {
    const auto [is_ready, reason] = readiness_of(shared);
    answer(is_ready ? 200 : 503, reason + '\n');
  } else if (path == "/metrics") {
    answer(200, metrics_text(shared, *current));
  } else {
    answer(got == progress::done ? 404 : 400, "try /healthz, /readyz or /metrics\n");
  }
  co_await client->flush(timeout);
}

}  // namespace dripgate::app
