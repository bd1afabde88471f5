#include "net/channel.hpp"

#include <poll.h>

#include <algorithm>
#include <tuple>

#include <boost/asio/post.hpp>

#include <dripgate/tls_client.hpp>

namespace dripgate::app {
namespace {

// Reads grow while they come back full, so idle connections stay small and streams stay fast.
constexpr std::size_t smallest_read = 2048;
constexpr std::size_t largest_read = std::size_t{128} * 1024;
constexpr std::size_t largest_idle_output = 4096;

bool is_ready(tcp_socket& socket, short events) {
  pollfd asked{.fd = socket.native_handle(), .events = events, .revents = 0};
  return poll(&asked, 1, 0) != 0;
}

}  // namespace

std::shared_ptr<tls_client> make_tls_client(const std::string& ca_file) {
  return std::make_shared<tls_client>(tls_files{.authorities = ca_file});
}

channel::channel(tcp_socket socket)
    : socket_{std::move(socket)}, read_size_{smallest_read}, timer_{socket_.get_executor()} {}

channel::~channel() = default;

task<error_code> channel::fill(instant deadline) {
  expire_at(deadline);
  const asio::mutable_buffer room = in_.prepare(read_size_);
  const auto [error, bytes] = co_await (tls_ ? tls_->async_read_some(room, as_result)
                                             : socket_.async_read_some(room, as_result));
  commit(bytes);
  co_return as_timeout_if_late(error);
}

task<bool> channel::fill_after_others() {
  if (tls_) co_return false;
  co_await asio::post(socket_.get_executor(), as_result);
  // `fill` meets an end or an error again, and reports it.
  const asio::mutable_buffer room = in_.prepare(read_size_);
  const ssize_t bytes = recv(socket_.native_handle(), room.data(), room.size(), MSG_DONTWAIT);
  if (bytes > 0) commit(static_cast<std::size_t>(bytes));
  co_return bytes > 0;
}

void channel::commit(std::size_t bytes) {
  in_.commit(bytes);
  if (bytes == read_size_) read_size_ = std::min(read_size_ * 4, largest_read);
}

bool channel::try_flush() {
  if (!tls_ && !out_.empty()) {
    // `flush` meets any error again, and reports it.
    const ssize_t sent =
        send(socket_.native_handle(), out_.data(), out_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) out_.erase(0, static_cast<std::size_t>(sent));
  }
  return out_.empty();
}

task<error_code> channel::flush(std::chrono::nanoseconds timeout) {
  expire_at(now() + timeout);  // also for a pending read, since this is progress
  if (try_flush()) co_return error_code{};
  error_code error;
  for (asio::const_buffer rest = asio::buffer(out_); rest.size() > 0 && !error;) {
    expire_at(now() + timeout);
    std::size_t sent = 0;
    std::tie(error, sent) = co_await (tls_ ? tls_->async_write_some(rest, as_result)
                                           : socket_.async_write_some(rest, as_result));
    rest += sent;
  }
  out_.clear();
  co_return as_timeout_if_late(error);
}

task<error_code> channel::connect(const tcp::endpoint& endpoint) {
  auto [error] = co_await socket_.async_connect(endpoint, as_result);
  if (!error) socket_.set_option(tcp::no_delay{true}, error);
  co_return as_timeout_if_late(error);
}

task<error_code> channel::start_tls(tls_client& trust, const std::string& host) {
  tls_ = trust.stream_over(socket_, {host});
  const auto [error] = co_await tls_->async_handshake(asio::ssl::stream_base::client, as_result);
  co_return as_timeout_if_late(error);
}

void channel::expire_at(instant deadline) {
  deadline_ = deadline;
  timed_out_ = false;
  if (deadline < armed_for_) arm(deadline);
}

void channel::arm(instant due) {
  armed_for_ = due;
  timer_.expires_after(due - now());
  timer_.async_wait([weak = weak_from_this()](error_code error) {
    const std::shared_ptr self = weak.lock();
    if (error || !self) return;
    if (self->now() < self->deadline_) return self->arm(self->deadline_);
    self->armed_for_ = instant::max();
    self->timed_out_ = true;
    self->cancel();
  });
}

error_code channel::as_timeout_if_late(error_code error) const {
  return error && timed_out_ ? asio::error::timed_out : error;
}

void channel::shrink() {
  if (in_.size() == 0 && in_.capacity() > smallest_read) {
    in_.shrink_to_fit();
    read_size_ = smallest_read;
  }
  if (out_.empty() && out_.capacity() > largest_idle_output) out_.shrink_to_fit();
}

bool channel::is_quiet() { return !is_ready(socket_, POLLIN); }
bool channel::has_hung_up() { return is_ready(socket_, POLLRDHUP); }

void channel::cancel() {
  error_code ignored;
  socket_.cancel(ignored);
}

void channel::close() {
  error_code ignored;
  socket_.close(ignored);
}

void channel::close_output() { shutdown(socket_.native_handle(), SHUT_WR); }

}  // namespace dripgate::app
