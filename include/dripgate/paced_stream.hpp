// Paces any Asio stream in bytes. It needs `dripgate::throttle`.
// Threads: as safe as the stream inside.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <boost/asio/compose.hpp>
#include <boost/system/system_error.hpp>

#include <dripgate/detail/throttle/paced_transfer.hpp>
#include <dripgate/throttle.hpp>

namespace dripgate {

/// The throttles of a `paced_stream`, which may be one and the same, and may serve many streams.
/// Each limit is charged the bytes. They must outlive the stream.
struct stream_pace {
  throttle* reads = nullptr;   // null for no limit
  throttle* writes = nullptr;  // likewise
};

/// A stream for `asio::async_read`, Beast or TLS, around another. `Stream` may be a reference. A
/// call passes a piece of what it is given, when the limit allows. If a wait fails or is cancelled,
/// a read still reports the bytes that it has put into the buffer.
template <class Stream>
class paced_stream {
 public:
  /// Gives reads and writes each their own limit. A rate in bytes without a burst gets one of 20
  /// ms. Throws std::invalid_argument for calls in flight.
  paced_stream(Stream next, const any_policy& each_way)
      : paced_stream{std::forward<Stream>(next), own_throttle(each_way), own_throttle(each_way)} {}

  /// Throws std::invalid_argument for a throttle that has no limit, or one that needs a key or
  /// counts calls in flight.
  paced_stream(Stream next, stream_pace pace) : next_{std::forward<Stream>(next)}, pace_{pace} {
    check(pace.reads);
    check(pace.writes);
  }

  /// What Asio asks of a stream that wraps another.
  using next_layer_type = std::remove_reference_t<Stream>;
  using executor_type = typename next_layer_type::executor_type;
  using lowest_layer_type = typename detail::lowest_layer_of<next_layer_type>::type;
  executor_type get_executor() { return next_.get_executor(); }
  next_layer_type& next_layer() { return next_; }
  lowest_layer_type& lowest_layer() { return detail::lowest_layer_of<next_layer_type>::in(next_); }

  /// They block. Fails with the stream's error, or that of a failed wait: in `error` if given, else
  /// as boost::system::system_error.
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers, boost::system::error_code& error) {
    if (pace_.reads == nullptr) return next_.read_some(buffers, error);
    const std::size_t bytes = next_.read_some(
        detail::piece_of<boost::asio::mutable_buffer>(buffers, *pace_.reads), error);
    for (std::size_t unpaid = bytes; unpaid > 0 && !error;) {
      unpaid -= wait(*pace_.reads, unpaid, error).first;
    }
    return bytes;
  }
  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, boost::system::error_code& error) {
    if (pace_.writes == nullptr) return next_.write_some(buffers, error);
    const auto piece = detail::piece_of<boost::asio::const_buffer>(buffers, *pace_.writes);
    auto [allowed, estimate] = wait(*pace_.writes, piece.size(), error);
    if (error) return 0;
    const std::size_t bytes = next_.write_some(boost::asio::buffer(piece, allowed), error);
    estimate.settle(detail::costs_of(bytes, *pace_.writes));
    return bytes;
  }
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers) {
    return or_throw([&](auto& error) { return this->read_some(buffers, error); });
  }
  template <class Buffers>
  std::size_t write_some(const Buffers& buffers) {
    return or_throw([&](auto& error) { return this->write_some(buffers, error); });
  }

  /// They complete with `(error_code, bytes)`. Fails with the stream's error, or that of a failed
  /// wait.
  template <class Buffers, class Token>
  auto async_read_some(const Buffers& buffers, Token&& token) {
    return boost::asio::async_compose<Token, void(boost::system::error_code, std::size_t)>(
        detail::paced_read<next_layer_type, Buffers>{&next_, pace_.reads, buffers}, token, next_);
  }
  template <class Buffers, class Token>
  auto async_write_some(const Buffers& buffers, Token&& token) {
    return boost::asio::async_compose<Token, void(boost::system::error_code, std::size_t)>(
        detail::paced_write<next_layer_type, Buffers>{&next_, pace_.writes, buffers}, token, next_);
  }

 private:
  paced_stream(Stream next, std::unique_ptr<throttle> reads, std::unique_ptr<throttle> writes)
      : paced_stream{std::forward<Stream>(next), stream_pace{reads.get(), writes.get()}} {
    own_reads_ = std::move(reads);
    own_writes_ = std::move(writes);
  }

  static std::unique_ptr<throttle> own_throttle(const any_policy& policy) {
    return std::make_unique<throttle>(with_burst_for_bytes(policy, std::chrono::milliseconds{20}));
  }

  static void check(const throttle* pace) {
    const auto is_unfit = [](const gate* each) {
      return each->counts_places() || each->keys() == key_use::required;
    };
    if (pace == nullptr ||
        (!pace->limits().empty() && std::ranges::none_of(pace->limits(), is_unfit)))
      return;
    throw std::invalid_argument{"a stream is paced by rates without keys, such as 10MB/s"};
  }

  /// For up to `most` bytes, and tells how many.
  static std::pair<std::size_t, receipt> wait(throttle& pace, std::size_t most,
                                              boost::system::error_code& error) {
    while (true) {
      const std::size_t bytes = std::min(most, detail::piece_size(pace));
      try {
        error = {};
        return {bytes, pace.reserve(detail::costs_of(bytes, pace))};
      } catch (const std::system_error& fault) {
        error = fault.code();
        if (!detail::has_shrunk(error, bytes, pace)) return {};
      }
    }
  }

  template <class Transfer>
  static std::size_t or_throw(const Transfer& transfer) {
    boost::system::error_code error;
    const std::size_t bytes = transfer(error);
    if (error) throw boost::system::system_error{error};
    return bytes;
  }

  Stream next_;
  stream_pace pace_;
  std::unique_ptr<throttle> own_reads_;
  std::unique_ptr<throttle> own_writes_;
};

// For the library's own parts:

template <class Stream>
paced_stream(Stream&&, const any_policy&) -> paced_stream<Stream>;
template <class Stream>
paced_stream(Stream&&, stream_pace) -> paced_stream<Stream>;

}  // namespace dripgate
