#include "serve/connection.hpp"

#include <dripgate/http/asio_address.hpp>
#include <dripgate/http/text.hpp>

#include "serve/proxy.hpp"

namespace dripgate::app {
namespace {

constexpr std::string_view greeting = "hello !";
constexpr std::size_t most_gathered_output = std::size_t{64} * 1024;

// A refused body beyond this is not worth reading to keep the connection.
constexpr std::size_t most_discarded_bytes = std::size_t{1} << 20;

constexpr nanoseconds linger_pause = 2s;
constexpr nanoseconds longest_linger = 30s;

}  // namespace

task<> connection::serve(tcp_socket socket, worker& owner) {
  error_code gone;
  const http::address peer = http::address_of(socket.remote_endpoint(gone).address());
  connection client{std::move(socket), peer, owner};
  if (!gone) co_await client.run();
}

connection::connection(tcp_socket socket, const http::address& peer, worker& owner)
    : worker_{owner},
      site_{owner.shared.current.get()},
      client_{std::make_shared<channel>(std::move(socket))},
      request_{reader_.head(), peer},
      checkpoint_{owner} {
  worker_.clients.insert(this);
}

connection::~connection() {
  worker_.clients.erase(this);
  --worker_.shared.connections;
}

void connection::close_if_idle() {
  if (is_idle_ && client_->is_quiet()) client_->cancel();
}

task<> connection::run() {
  while (true) {
    const progress head = reader_.read_head(*client_);
    if (head == progress::need_more) {
      if (!client_->try_flush() && co_await client_->flush(timeouts().client)) co_return;
      const std::optional<instant> deadline = prepare_to_read();
      if (!deadline || co_await client_->fill(*deadline)) co_return;
      is_idle_ = false;
      continue;
    }
    head_deadline_ = idle_deadline_ = std::nullopt;
    is_forwarded_ = false;
    if (head != progress::done) {
      reject(head);
    } else if (const bool decided = decide_now(); decided && reader_.is_done() && !forwards()) {
      answer();
    } else {
      co_await finish_request(decided);
    }
    if (!style_.keep_alive) break;
    if (client_->output().size() > most_gathered_output &&
        co_await client_->flush(timeouts().client))
      co_return;
  }
  if (!co_await client_->flush(timeouts().client)) co_await linger();
}

/// Gives the deadline for the next read, or nothing if the connection should end instead.
std::optional<instant> connection::prepare_to_read() {
  is_idle_ = client_->input().empty();
  if (!is_idle_)
    return head_deadline_ = head_deadline_.value_or(client_->now() + timeouts().header);
  if (worker_.shared.draining && client_->is_quiet()) return std::nullopt;
  client_->shrink();
  // Blank lines before a request leave no input, and must not keep the connection for ever.
  return idle_deadline_ = idle_deadline_.value_or(client_->now() + timeouts().idle);
}

bool connection::decide_now() {
  if (!worker_.shared.current.is_current(site_)) site_ = worker_.shared.current.get();
  const message_head& head = reader_.head();
  style_ = {head.is_http_1_1, head.keep_alive, head.known_method == verb::head};
  if (!site_->config().fixed.admin.empty()) started_ = client_->now();
  try {
    request_.locate();
    if (!site_->config().fixed.forward_auth.empty()) {
      if (!site_->addresses().trusts(request_.peer())) {
        throw http::bad_request{
            "only a trusted proxy may ask: add its address with --trusted-proxy"};
      }
      request_.take_from_forwarded_headers();
      is_forwarded_ = true;
    }
    return checkpoint_.decide_now(request_);
  } catch (const http::bad_request& fault) {
    checkpoint_.refuse(400, fault.what());
    return true;
  }
}

task<> connection::finish_request(bool decided) {
  const bool suspends = !decided || forwards();
  if (suspends && !client_->try_flush() && co_await client_->flush(timeouts().client)) {
    style_.keep_alive = false;
    co_return;
  }
  if (!decided && !co_await checkpoint_.decide_later(*client_)) style_.keep_alive = false;
  if (forwards()) {
    exchange passing{worker_, *site_, {*client_, reader_, request_, checkpoint_.verdict(), style_}};
    observe_latency(co_await passing.run());
    if (style_.keep_alive && client_->input().empty() && client_->try_flush()) {
      co_await client_->fill_after_others();
    }
    co_return;
  }
  if (!reader_.is_done()) co_await discard_body();
  answer();
}

/// Gives up on the connection where the body is not worth reading, or cannot be read.
task<> connection::discard_body() {
  const bool admitted = checkpoint_.verdict().admitted();
  const message_head& head = reader_.head();
  const bool expects =
      head.is_http_1_1 && http::equal_ignoring_case(head.value_of(field::expect), "100-continue");
  std::size_t discarded = head.length.value_or(0);
  const bool chunked = head.chunked;
  if (expects && admitted) client_->output() += "HTTP/1.1 100 Continue\r\n\r\n";

  progress body = progress::need_more;
  while (true) {
    discarded += chunked ? client_->input().size() : 0;
    body = reader_.read_body(*client_, {});
    if (body != progress::need_more || (!admitted && (expects || discarded > most_discarded_bytes)))
      break;
    if (co_await client_->flush(timeouts().client) || co_await client_->fill(timeouts().client)) {
      body = progress::malformed;
      break;
    }
  }
  if (body != progress::done) style_.keep_alive = false;
  if (body != progress::done && body != progress::need_more) {
    checkpoint_.refuse(400, "the request's body is malformed or incomplete");
  }
}

void connection::answer() {
  const http::verdict& verdict = checkpoint_.verdict();
  const std::string& forward_auth = site_->config().fixed.forward_auth;
  std::string& out = client_->output();
  if (worker_.shared.draining.load(std::memory_order_relaxed) && client_->input().empty())
    style_.keep_alive = false;
  if (verdict.status() == 400) style_.keep_alive = false;
  // nginx takes only 401 and 403 as a refusal; its configuration turns this back.
  const bool is_for_nginx = forward_auth == "nginx" && is_forwarded_;
  if (is_for_nginx && !verdict.admitted()) {
    append_status_line(out, 403);
    append_header(out, "X-Dripgate-Status", std::to_string(verdict.status()));
  } else {
    append_status_line(out, verdict.status());
  }
  // An empty body lets nginx, which does not read it, keep the connection.
  const bool is_silent = is_for_nginx || (is_forwarded_ && verdict.admitted());
  const std::string_view body = verdict.admitted() ? greeting : verdict.body();
  append_text(out, is_silent ? "" : body, verdict, style_);
  observe_latency({});
}

void connection::observe_latency(std::optional<instant> answered) {
  if (started_ == instant{}) return;
  worker_.shared.latency.observe(worker_.index,
                                 answered.value_or(client_->now()) - std::exchange(started_, {}));
}

void connection::reject(progress fault) {
  style_ = {};
  if (fault == progress::too_large) {
    checkpoint_.refuse(431, "a request's head may have at most 32 KiB and 200 lines");
  } else {
    checkpoint_.refuse(400, "malformed request");
  }
  answer();
}

/// Closing with input unread sends a reset, which can destroy the answer before it is read.
task<> connection::linger() {
  if (checkpoint_.verdict().admitted() && reader_.is_done() && client_->input().empty()) co_return;
  client_->close_output();
  const instant end = client_->now() + longest_linger;
  while (client_->now() < end) {
    client_->consume(client_->input().size());
    if (co_await client_->fill(linger_pause)) break;
  }
}

}  // namespace dripgate::app
