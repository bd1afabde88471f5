#include "connection.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/connect.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include <dripgate/error.hpp>

namespace dripgate::redis::detail {

connection::connection(const asio::any_io_executor& strand, std::shared_ptr<asio::ssl::context> tls,
                       reply_handler on_closed)
    : resolver_{strand},
      socket_{strand},
      tls_context_{std::move(tls)},
      on_closed_{std::move(on_closed)} {}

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

  if (tls_context_) {
    auto& stream = tls_.emplace(socket_, *tls_context_);
    stream.set_verify_mode(asio::ssl::verify_peer);
    stream.set_verify_callback(asio::ssl::host_name_verification{address.host});
    boost::system::error_code is_a_name;
    asio::ip::make_address(address.host, is_a_name);
    if (is_a_name) SSL_set_tlsext_host_name(stream.native_handle(), address.host.c_str());
    co_await stream.async_handshake(asio::ssl::stream_base::client, asio::use_awaitable);
  }
  connected_ = true;
  write();
  read();
}

void connection::send(std::string_view formatted, reply_handler handler) {
  queued_ += formatted;
  awaited_.push_back(std::move(handler));
  write();
}

void connection::write() {
  if (!connected_ || queued_.empty() || !writing_.empty()) return;
  std::swap(queued_, writing_);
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
  redisReaderFeed(reader_.get(), input_.data(), bytes);
  while (on_closed_) {
    void* parsed = nullptr;
    if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK) {
      return close(errc::store_unreachable, "the server does not speak Redis's protocol");
    }
    if (parsed == nullptr) return;
    const outcome answer{.reply = {static_cast<redisReply*>(parsed), freeReplyObject}};
    if (awaited_.empty())
      return close(errc::store_unreachable, std::string{text_of(*answer.reply)});
    const reply_handler handler = std::move(awaited_.front());
    awaited_.pop_front();
    handler(answer);
  }
}

void connection::fail(boost::system::error_code error) {
  close(errc::store_unreachable, error.message());
}

void connection::close(std::error_code error, const std::string& reason) {
  const reply_handler notify = std::exchange(on_closed_, {});
  if (!notify) return;
  const auto keep = shared_from_this();
  boost::system::error_code ignored;
  socket_.close(ignored);
  resolver_.cancel();
  const outcome fault{.error = error, .reason = reason};
  notify(fault);
  for (const reply_handler& handler : std::exchange(awaited_, {})) handler(fault);
}

}  // namespace dripgate::redis::detail
