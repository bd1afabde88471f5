#include "redis/transport/connection.hpp"

#include <algorithm>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/connect.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include <dripgate/error.hpp>

namespace dripgate::redis::detail {
namespace {

// About a thousand keys, which keep a server busy for several milliseconds.
constexpr std::size_t backlog_bytes = std::size_t{64} * 1024;

}  // namespace

connection::connection(connection_settings settings, reply_handler on_closed)
    : settings_{std::move(settings)},
      resolver_{settings_.strand},
      socket_{settings_.strand},
      on_closed_{std::move(on_closed)},
      silence_{settings_.strand} {}

void connection::open(const node_address& address) {
  asio::co_spawn(socket_.get_executor(), connect(address),
                 [self = shared_from_this()](const std::exception_ptr& fault) {
                   try {
                     if (fault) std::rethrow_exception(fault);
                   } catch (const boost::system::system_error& error) {
                     self->fail(error.code());
                   }
                 });
}

asio::awaitable<void> connection::connect(node_address address) {
  std::vector<socket_type::endpoint_type> endpoints;
  if (address.port.empty()) {
    endpoints.emplace_back(asio::local::stream_protocol::endpoint{address.host});
  } else {
    const auto found =
        co_await resolver_.async_resolve(address.host, address.port, asio::use_awaitable);
    for (const auto& each : found) endpoints.emplace_back(each.endpoint());
  }
  if (!on_closed_) co_return;
  co_await asio::async_connect(socket_, endpoints, asio::use_awaitable);
  if (!address.port.empty()) socket_.set_option(asio::ip::tcp::no_delay{true});

  if (settings_.tls) {
    tls_ = settings_.tls->stream_over(socket_, {address.host, settings_.name_in_url});
    co_await tls_->async_handshake(asio::ssl::stream_base::client, asio::use_awaitable);
  }
  connected_ = true;
  write();
  read();
}

void connection::send(std::string_view formatted, reply_handler handler) {
  queued_ += formatted;
  in_flight_.push_back({std::move(handler), formatted.size(), bytes_in_flight_ > backlog_bytes});
  bytes_in_flight_ += formatted.size();
  write();
}

void connection::write() {
  if (!on_closed_ || !connected_ || queued_.empty() || !writing_.empty()) return;
  std::swap(queued_, writing_);
  const clock::time_point now = clock::now();
  for (auto each = in_flight_.rbegin(); each != in_flight_.rend() && each->written_at > now;
       ++each) {
    each->written_at = now;
  }
  if (!silence_.is_set()) watch_oldest();

  auto next = [self = shared_from_this()](boost::system::error_code error, std::size_t /*bytes*/) {
    if (error) return self->fail(error);
    self->writing_.clear();
    self->write();
  };
  if (tls_) return asio::async_write(*tls_, asio::buffer(writing_), std::move(next));
  asio::async_write(socket_, asio::buffer(writing_), std::move(next));
}

void connection::read() {
  auto next = [self = shared_from_this()](boost::system::error_code error, std::size_t bytes) {
    if (error) return self->fail(error);
    self->deliver_replies(bytes);
    // After the callers' completions, which wait on the executor, so that they do not wait for it.
    asio::post(self->socket_.get_executor(), [self] { self->read(); });
  };
  if (tls_) return tls_->async_read_some(asio::buffer(input_), std::move(next));
  socket_.async_read_some(asio::buffer(input_), std::move(next));
}

void connection::deliver_replies(std::size_t bytes) {
  heard_at_ = clock::now();
  redisReaderFeed(reader_.get(), input_.data(), bytes);
  while (on_closed_) {
    void* parsed = nullptr;
    if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK) {
      return close({.error = errc::store_unreachable,
                    .reason = "the server does not speak Redis's protocol"});
    }
    if (parsed == nullptr) return;
    const outcome answer{.reply = {static_cast<redisReply*>(parsed), freeReplyObject}};
    if (in_flight_.empty()) {
      return close(
          {.error = errc::store_unreachable, .reason = std::string{text_of(*answer.reply)}});
    }
    const reply_handler handler = std::move(in_flight_.front().handler);
    bytes_in_flight_ -= in_flight_.front().bytes;
    in_flight_.pop_front();
    if (handler) handler(answer);
  }
}

void connection::watch_oldest() {
  if (timeout_.count() == 0 || in_flight_.empty()) return;
  // If every command has been given up, only silence is left to watch for.
  const auto oldest = std::ranges::find_if(in_flight_, [](auto& each) { return !!each.handler; });
  const clock::time_point since = oldest == in_flight_.end() ? heard_at_ : oldest->written_at;
  if (since == clock::time_point::max()) return;  // writing it will set the timer
  silence_.set(since + timeout_, [self = shared_from_this(), since] {
    boost::system::error_code ignored;
    if (self->socket_.available(ignored) == 0) self->give_up_on_replies_to(since);
    if (self->on_closed_ && !self->silence_.is_set()) self->watch_oldest();
  });
}

/// The commands written by then are late. That is the server's fault, unless it is still working
/// through a backlog that this process gave it.
void connection::give_up_on_replies_to(clock::time_point written_by) {
  for (std::size_t i = 0; i < in_flight_.size() && in_flight_[i].written_at <= written_by; ++i) {
    command_in_flight& late = in_flight_[i];
    if (heard_at_ <= written_by || (late.handler && !late.is_behind_a_backlog)) {
      return close({.error = errc::store_timed_out, .reason = "no reply in time"});
    }
    if (const auto handler = std::exchange(late.handler, {})) {
      handler({.error = errc::store_overloaded});
    }
  }
}

void connection::fail(boost::system::error_code error) {
  const bool hung_up = error == asio::error::eof || error == asio::error::connection_reset;
  close({.error = errc::store_unreachable, .reason = error.message(), .was_hung_up_on = hung_up});
}

void connection::close(const outcome& fault) {
  const reply_handler notify = std::exchange(on_closed_, {});
  if (!notify) return;
  const auto keep = shared_from_this();
  boost::system::error_code ignored;
  socket_.close(ignored);
  resolver_.cancel();
  silence_.cancel();
  notify(fault);
  for (const command_in_flight& each : std::exchange(in_flight_, {})) {
    if (each.handler) each.handler(fault);
  }
}

}  // namespace dripgate::redis::detail
