// A connection with its two buffers and its timeout. It belongs to one thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <boost/beast/core/flat_buffer.hpp>

#include <dripgate/clock.hpp>

#include "net/asio.hpp"

namespace boost::asio::ssl {
template <class Stream>
class stream;
}  // namespace boost::asio::ssl

namespace dripgate {
class tls_client;
}

namespace dripgate::app {

/// Trusts the authorities in `ca_file` or, if that is empty, the system's.
/// Throws std::invalid_argument.
std::shared_ptr<tls_client> make_tls_client(const std::string& ca_file);

/// One read and one write may be pending at once. They share the deadline that was set last, and
/// fail with `timed_out` when it passes. It must be owned by a `shared_ptr`.
class channel : public std::enable_shared_from_this<channel> {
 public:
  explicit channel(tcp_socket socket);
  channel(const channel&) = delete;
  channel& operator=(const channel&) = delete;
  ~channel();

  tcp_socket& socket() { return socket_; }

  /// Valid until the next `fill`, even after `consume`.
  std::string_view input() const {
    return {static_cast<const char*>(in_.data().data()), in_.size()};
  }
  void consume(std::size_t bytes) { in_.consume(bytes); }
  std::string& output() { return out_; }

  /// Reads at least one more byte of input.
  task<error_code> fill(instant deadline);
  task<error_code> fill(std::chrono::nanoseconds timeout) { return fill(now() + timeout); }

  /// Reads what has come once the worker has served its other connections, and says whether there
  /// was any. Right after a send, `fill` would begin with a read that is in vain.
  task<bool> fill_after_others();

  /// Sends what it can of the output without waiting, and says whether that was all of it.
  bool try_flush();

  /// Sends all the output. Each piece may take up to `timeout`.
  task<error_code> flush(std::chrono::nanoseconds timeout);

  task<error_code> connect(const tcp::endpoint& endpoint);

  /// Becomes a TLS client, and verifies that the server's certificate names `host`.
  task<error_code> start_tls(tls_client& trust, const std::string& host);

  void expire_at(instant deadline);
  instant now() const { return clock_.now(); }

  /// Gives back what a large message made the buffers grow to.
  void shrink();

  /// The peer has sent nothing, and has not closed.
  bool is_quiet();
  bool has_hung_up();

  void cancel();
  void close();
  void close_output();

 private:
  void commit(std::size_t bytes);
  void arm(instant due);

  /// `error`, or `timed_out` if the deadline caused it.
  error_code as_timeout_if_late(error_code error) const;

  tcp_socket socket_;
  std::unique_ptr<asio::ssl::stream<tcp_socket&>> tls_;
  boost::beast::flat_buffer in_;
  std::size_t read_size_;
  std::string out_;

  // Moving a deadline later costs no system call: the timer finds out when it fires.
  clock_ref clock_;
  timer timer_;
  instant deadline_ = instant::max();
  instant armed_for_ = instant::max();
  bool timed_out_ = false;
};

}  // namespace dripgate::app
