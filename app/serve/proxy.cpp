#include "serve/proxy.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "serve/forwarded_head.hpp"

namespace dripgate::app {
namespace {

constexpr int most_interim_responses = 10'000;

error_code bad_response() { return make_error_code(boost::system::errc::bad_message); }

/// RFC 9110, section 9.2.2.
bool is_idempotent(verb method) {
  constexpr std::array methods{verb::get,   verb::head, verb::options,
                               verb::trace, verb::put,  verb::delete_};
  return std::ranges::count(methods, method) > 0;
}

task<> pump(channel& from, channel& to, nanoseconds timeout) {
  error_code error;
  while (!error) {
    to.output() += from.input();
    from.consume(from.input().size());
    error = co_await to.flush(timeout);
    if (!error) error = co_await from.fill(timeout);
  }
  to.close_output();
  if (error == asio::error::eof) co_return;  // the other way may still have something to say
  from.close();
  to.close();
}

}  // namespace

task<instant> exchange::run() {
  const message_head& head = client_.reader.head();
  wants_websocket_ = asks_for_websocket(head);
  std::string outgoing;
  outgoing.reserve(512);
  append_request_head(outgoing, client_.asked, site_);
  const progress body = client_.reader.read_body(client_.link, {&outgoing, head.chunked});
  upload_failed_ = body != progress::done && body != progress::need_more;
  const bool repeatable = body == progress::done && is_idempotent(head.known_method);

  error_code error = bad_response();
  if (!upload_failed_) {
    upstream_ = worker_.pool.take(site_);
    const bool was_pooled = upstream_ != nullptr;
    error = co_await send_and_await_head(outgoing);
    // The upstream may close a pooled connection just as the request goes out.
    if (error && was_pooled && repeatable && !heard_upstream_ && error != asio::error::timed_out) {
      upstream_.reset();
      error = co_await send_and_await_head(outgoing);
    }
  }

  const instant answered = client_.link.now();
  if (!client_.reader.is_done() || worker_.shared.draining) client_.style.keep_alive = false;
  if (error) {
    answer_fault(error);
  } else if (response_.head().status == 101) {
    co_await tunnel();
  } else {
    co_await relay_response();
  }

  if (upload_ && upload_->is_running()) {
    upload_abandoned_ = true;
    upstream_->close();
    client_.link.cancel();
    co_await upload_->join();
  }
  if (reusable_ && !upload_abandoned_ && client_.reader.is_done())
    worker_.pool.give_back(std::move(upstream_), site_);
  co_return answered;
}

task<error_code> exchange::send_and_await_head(const std::string& outgoing) {
  error_code error;
  if (!upstream_) std::tie(error, upstream_) = co_await worker_.pool.connect(site_);
  if (error) co_return error;
  upstream_->output() = outgoing;
  if (!client_.reader.is_done()) {
    upload_.emplace(worker_.io.get_executor(), upload());
  } else if (upstream_->try_flush()) {
    heard_upstream_ = co_await upstream_->fill_after_others();
  } else {
    // The upstream may have answered and closed without reading it all; the read below tells.
    error = co_await upstream_->flush(timeouts().upstream);
    if (error == asio::error::timed_out) co_return error;
    upload_abandoned_ = error.failed();
  }

  error_code fault;
  for (int interim = 0; interim <= most_interim_responses && !fault;) {
    const progress got = response_.read_head(*upstream_, client_.style.headless);
    const message_head& head = response_.head();
    if (got == progress::need_more) {
      fault = co_await upstream_->fill(upstream_timeout());
      heard_upstream_ = heard_upstream_ || !fault;
    } else if (got != progress::done || !is_acceptable(head)) {
      break;
    } else if (head.status >= 200 || head.status == 101) {
      co_return error_code{};
    } else {
      ++interim;
      fault = co_await relay_interim(head);
    }
  }
  co_return fault ? fault : bad_response();
}

bool exchange::is_acceptable(const message_head& head) const {
  return head.status == 101 ? wants_websocket_ && !upload_ && asks_for_websocket(head)
                            : head.status >= 100;
}

task<error_code> exchange::relay_interim(const message_head& head) {
  if (client_.style.is_http_1_1) {
    append_response_start(client_.link.output(), head);
    client_.link.output() += "\r\n";
  }
  return client_.link.flush(timeouts().client);
}

task<> exchange::upload() {
  const body_sink sink{&upstream_->output(), client_.reader.head().chunked};
  while (!upload_abandoned_) {
    if (co_await upstream_->flush(timeouts().upstream)) upload_abandoned_ = true;
    if (upload_abandoned_ || client_.reader.is_done()) break;
    awaits_client_ = true;
    upstream_->expire_at(upstream_->now() + upstream_timeout());
    const error_code error = co_await client_.link.fill(timeouts().client);
    awaits_client_ = false;
    if (upload_abandoned_) break;
    const progress body =
        error ? progress::malformed : client_.reader.read_body(client_.link, sink);
    if (body != progress::done && body != progress::need_more) {
      upload_failed_ = upload_abandoned_ = true;
      upstream_->close();
    }
  }
}

task<> exchange::relay_response() {
  const message_head& head = response_.head();
  std::string& out = client_.link.output();
  const bool length_unknown = !response_.is_done() && !head.length;
  const body_sink sink{&out, length_unknown && client_.style.is_http_1_1};
  if (length_unknown && !sink.chunked) client_.style.keep_alive = false;

  append_response_start(out, head);
  if (head.length && head.status != 204)
    append_header(out, "Content-Length", std::to_string(*head.length));
  if (sink.chunked) out += "Transfer-Encoding: chunked\r\n";
  end_head(out, client_.verdict, client_.style);

  progress body = response_.read_body(*upstream_, sink);
  while (body == progress::need_more && !co_await client_.link.flush(timeouts().client)) {
    const error_code error = co_await upstream_->fill(upstream_timeout());
    if (!error) {
      body = response_.read_body(*upstream_, sink);
    } else if (error == asio::error::eof && response_.read_end_of_input(sink)) {
      co_return;
    } else {
      note_fault(error);
      break;
    }
  }
  // Closing without the body's end is the only way left to tell the client that it is cut short.
  if (body != progress::done) client_.style.keep_alive = false;
  reusable_ = body == progress::done && head.keep_alive && upstream_->input().empty();
}

task<> exchange::tunnel() {
  std::string& out = client_.link.output();
  append_response_start(out, response_.head());
  out += "Connection: upgrade\r\nUpgrade: websocket\r\n";
  end_head(out, client_.verdict, {.keep_alive = true});
  client_.style.keep_alive = false;
  const side_task inbound{worker_.io.get_executor(),
                          pump(client_.link, *upstream_, timeouts().tunnel)};
  co_await pump(*upstream_, client_.link, timeouts().tunnel);
  co_await inbound.join();
}

/// The upstream is not at fault while it waits for the client's body.
nanoseconds exchange::upstream_timeout() const {
  return timeouts().upstream + (awaits_client_ ? timeouts().client : 0s);
}

void exchange::note_fault(error_code error) const {
  gateway_state& shared = worker_.shared;
  shared.upstream_faults.add(worker_.index, error == asio::error::timed_out
                                                ? gateway_state::silent
                                                : gateway_state::unreachable);
  if (const sample taken = shared.upstream_log.try_sample()) {
    spdlog::warn("the upstream {} failed: {} ({} more times since the last such line)",
                 site_.upstream().url(), error.message(), taken.skipped);
  }
}

void exchange::answer_fault(error_code error) {
  if (upload_failed_) return answer(400, "the request's body is malformed or incomplete");
  note_fault(error);
  if (error == asio::error::timed_out) return answer(504, "the upstream did not answer in time");
  answer(502, "the upstream cannot be reached, or gave a bad response");
}

void exchange::answer(unsigned status, std::string_view text) const {
  append_status_line(client_.link.output(), status);
  append_text(client_.link.output(), text, client_.verdict, client_.style);
}

}  // namespace dripgate::app
