// One read or write of a paced stream. Without a throttle it passes straight through.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <boost/asio/buffer.hpp>

#include <dripgate/throttle.hpp>

namespace dripgate::detail {

/// A stream that names no lowest layer is its own.
template <class Stream>
struct lowest_layer_of {
  using type = Stream;
  static type& in(Stream& stream) { return stream; }
};
template <class Stream>
  requires requires { typename Stream::lowest_layer_type; }
struct lowest_layer_of<Stream> {
  using type = typename Stream::lowest_layer_type;
  static type& in(Stream& stream) { return stream.lowest_layer(); }
};

/// Half of the smallest burst, so that the other half can refill while a piece passes.
inline std::size_t piece_size(const throttle& pace) {
  std::uint64_t most = max_uint64;
  for (const gate* const each : pace.limits()) most = std::min(most, each->policy().largest_cost());
  return std::max<std::uint64_t>(most / 2, 1);
}

/// Whether a wait for `bytes` failed only because a new policy has a smaller burst.
inline bool has_shrunk(boost::system::error_code error, std::size_t bytes, const throttle& pace) {
  return error == errc::cost_never_fits && piece_size(pace) < bytes;
}

template <class Buffer, class Buffers>
Buffer piece_of(const Buffers& buffers, const throttle& pace) {
  for (auto each = asio::buffer_sequence_begin(buffers); each != asio::buffer_sequence_end(buffers);
       ++each) {
    const Buffer whole = *each;
    if (whole.size() > 0) return asio::buffer(whole, piece_size(pace));
  }
  return {};
}

inline std::vector<std::uint64_t> costs_of(std::size_t bytes, const throttle& pace) {
  std::vector<std::uint64_t> costs(pace.limits().size(), bytes);
  return costs;
}

/// What was read is paid for before it is handed over, so an idle stream holds no allowance.
template <class Stream, class Buffers>
struct paced_read {
  template <class Self>
  void operator()(Self& self) {
    if (pace == nullptr) return next->async_read_some(Buffers{buffers}, std::move(self));
    const auto piece = piece_of<asio::mutable_buffer>(buffers, *pace);
    next->async_read_some(piece, std::move(self));
  }
  template <class Self>
  void operator()(Self& self, boost::system::error_code error, std::size_t bytes) {
    if (error || bytes == 0 || pace == nullptr) return self.complete(error, bytes);
    got = unpaid = bytes;
    pay(self);
  }
  template <class Self>
  void operator()(Self& self, boost::system::error_code error) {
    if (!error) unpaid -= paying;
    if (error ? has_shrunk(error, paying, *pace) : unpaid > 0) return pay(self);
    self.complete(error, got);
  }

  template <class Self>
  void pay(Self& self) {
    paying = std::min(unpaid, piece_size(*pace));
    pace->async_acquire(costs_of(paying, *pace), std::move(self));
  }

  Stream* next;
  throttle* pace;
  Buffers buffers;
  std::size_t got = 0;
  std::size_t unpaid = 0;
  std::size_t paying = 0;
};

template <class Stream, class Buffers>
struct paced_write {
  template <class Self>
  void operator()(Self& self) {
    if (pace == nullptr) return next->async_write_some(Buffers{buffers}, std::move(self));
    piece = piece_of<asio::const_buffer>(buffers, *pace);
    pace->async_reserve(costs_of(piece.size(), *pace), std::move(self));
  }
  template <class Self>
  void operator()(Self& self, boost::system::error_code error, receipt turn) {
    if (has_shrunk(error, piece.size(), *pace)) return (*this)(self);
    if (error) return self.complete(error, 0);
    estimate = std::move(turn);
    next->async_write_some(asio::const_buffer{piece}, std::move(self));
  }
  template <class Self>
  void operator()(Self& self, boost::system::error_code error, std::size_t bytes) {
    if (pace != nullptr) estimate.settle(costs_of(bytes, *pace));
    self.complete(error, bytes);
  }

  Stream* next;
  throttle* pace;
  Buffers buffers;
  asio::const_buffer piece{};
  receipt estimate{};
};

}  // namespace dripgate::detail
