#include <string>
#include <thread>

#include <gtest/gtest.h>
#include <boost/asio/ip/tcp.hpp>

#include <dripgate/dripgate.hpp>
#include <dripgate/http/httplib.hpp>

namespace dripgate::http {
namespace {

using namespace std::chrono_literals;

/// By hand, since httplib's own client would reorder the lines too.
int status_for(int port, const std::string& header_lines) {
  boost::asio::ip::tcp::iostream link{"127.0.0.1", std::to_string(port)};
  link << "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n"
       << header_lines << "\r\n"
       << std::flush;
  std::string version;
  int status = 0;
  link >> version >> status;
  return status;
}

TEST(httplib_adapter, a_forged_line_before_the_proxys_does_not_choose_the_key) {
  keyed_limiter per_client{token_bucket{1, 1h}};
  httplib::Server server;
  server.Get("/", limit(per_client, by_address{.trusted_proxies = {"127.0.0.1"}},
                        [](const httplib::Request&, httplib::Response&) {}));
  const int port = server.bind_to_any_port("127.0.0.1");
  const std::jthread listening{[&] { server.listen_after_bind(); }};

  // Enough other lines that a hash table grows between the two.
  std::string others;
  for (int forged = 1; forged <= 40; ++forged) {
    const std::string number = std::to_string(forged);
    std::string lines = "X-Forwarded-For: 192.0.2." + number + "\r\n";
    lines.append(others).append("x-forwarded-for: 203.0.113.7\r\n");
    EXPECT_EQ(status_for(port, lines), forged == 1 ? 200 : 429) << forged;
    others += "Other-" + number + ": a\r\n";
  }
  EXPECT_EQ(status_for(port, "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-For: 203.0.113.8\r\n"),
            200);
  server.stop();
}

}  // namespace
}  // namespace dripgate::http
