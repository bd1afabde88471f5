#include <thread>

#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include <dripgate/paced_stream.hpp>

#include "support/rejected.hpp"
#include "throttle/fixture.hpp"

namespace dripgate::testing {
namespace {

using local_socket = asio::local::stream_protocol::socket;

class paced : public waiting {
 protected:
  paced() {
    asio::local::connect_pair(near, far);
    for (std::size_t i = 0; i < sent.size(); ++i) sent[i] = static_cast<char>(i % 251);
  }

  local_socket near{io};
  local_socket far{io};
  std::string sent = std::string(100'000, '\0');
  std::string received = std::string(sent.size(), '\0');
};

TEST_F(paced, either_way_passes_every_byte_at_the_rate) {
  for (const bool paces_reads : {true, false}) {
    const instant start = clock.now();
    throttle pace = make("1MB/s burst 2kB");
    paced_stream writer{near, {.writes = paces_reads ? nullptr : &pace}};
    paced_stream reader{far, {.reads = paces_reads ? &pace : nullptr}};
    nanoseconds took{};
    asio::async_write(writer, asio::buffer(sent), [](auto error, auto) { EXPECT_FALSE(error); });
    asio::async_read(reader, asio::buffer(received),
                     [&](auto, auto) { took = clock.now() - start; });
    run_until(start.time_since_epoch() + 50ms);
    pace.set_policy(parse_policy("1MB/s burst 400B"));  // smaller than the piece that waits
    run_until(start.time_since_epoch() + 200ms);
    EXPECT_NEAR(static_cast<double>(took / 1ms), 99, 1);
    EXPECT_TRUE(received == sent);
  }
}

TEST_F(paced, a_rate_in_bytes_needs_no_burst_and_may_block) {
  paced_stream writer{std::move(near), parse_policy("1MB/s")};
  const instant start = default_clock::now();
  const std::jthread sender{[&] { asio::write(writer, asio::buffer(sent)); }};
  paced_stream reader{far, parse_policy("100MB/s")};
  asio::read(reader, asio::buffer(received));
  EXPECT_GE(default_clock::now() - start, 79ms);
  EXPECT_TRUE(received == sent);
}

TEST_F(paced, a_failed_write_is_refunded_and_a_cancelled_read_loses_nothing) {
  throttle pace = make("100B/h sliding-log");
  paced_stream stream{near, {&pace, &pace}};
  asio::write(far, asio::buffer(sent, 200));
  far.close();
  stream.async_write_some(asio::buffer(sent), [](auto error, auto) { EXPECT_TRUE(error); });
  poll();
  std::size_t got = 0;
  const auto on_read = [&](auto error, std::size_t bytes) {
    EXPECT_EQ(error, asio::error::operation_aborted);
    got = bytes;
  };
  asio::async_read(stream, asio::buffer(received),
                   asio::bind_cancellation_slot(signals["a"].slot(), on_read));
  poll();
  signals["a"].emit(asio::cancellation_type::terminal);
  poll();
  EXPECT_EQ(got, 150);
  EXPECT_REJECTED("rates", paced_stream{near, in_flight{1}});
}

}  // namespace
}  // namespace dripgate::testing
