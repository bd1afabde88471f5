#include <gtest/gtest.h>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>

#include <dripgate/http/beast.hpp>

#include "redis/server.hpp"

namespace dripgate::testing {
namespace {

namespace asio = boost::asio;
using request = boost::beast::http::request<boost::beast::http::string_body>;
using response = boost::beast::http::response<boost::beast::http::string_body>;

response hello(const request& /*asked*/) { return {}; }
asio::awaitable<response> hello_later(request asked, asio::ip::tcp::endpoint /*peer*/) {
  co_return hello(asked);
}

TEST(beast_adapter, plain_and_coroutine_handlers_take_a_shared_limiter) {
  redis_server server;
  redis::store store{server.url(), {.timeout = 20s, .refusal_memory = 0s}};
  redis::limiter limit{store, "a", sliding_log{2, 1h}};
  auto plain = http::limit(limit, hello);
  auto later = http::limit(limit, hello_later);
  const auto await = [&] {
    asio::io_context io;
    auto answer = asio::co_spawn(io, later(request{}, asio::ip::tcp::endpoint{}), asio::use_future);
    io.run();
    return answer.get();
  };
  EXPECT_EQ(await()["RateLimit"], R"("default";r=1;t=3600)");
  EXPECT_EQ(plain(request{}, asio::ip::tcp::endpoint{}).result_int(), 200);
  EXPECT_EQ(await().body(), http::too_many_requests);
  server.stop();
  EXPECT_EQ(await().result_int(), 503);
  EXPECT_EQ(plain(request{}, asio::ip::tcp::endpoint{}).result_int(), 503);
}

TEST(beast_adapter, a_key_may_come_from_the_request_itself_and_a_repeated_header_is_400) {
  keyed_limiter limit{token_bucket{1, 1h}};
  auto by_body = http::limit(limit, [](const request& asked) { return asked.body(); }, hello);
  auto by_key = http::limit(limit, http::by_header{"Key"}, hello);
  auto by_number = http::limit(limit, [](const request&) { return 42; }, hello);
  request asked{boost::beast::http::verb::head, "/", 11, "a"};
  const asio::ip::tcp::endpoint peer;
  EXPECT_EQ(by_body(asked, peer).result_int(), 200);
  const response refused = by_body(asked, peer);
  EXPECT_EQ(refused.result_int(), 429);
  EXPECT_EQ(refused.body(), "");
  EXPECT_EQ(by_number(asked, peer).result_int(), 200);
  EXPECT_FALSE(limit.peek(42));
  asked.insert("key", "1");
  asked.insert("KEY", "2");
  EXPECT_EQ(by_key(asked, peer).result_int(), 400);
}

}  // namespace
}  // namespace dripgate::testing
