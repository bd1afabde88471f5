// The adapter for Boost.Beast, whose headers the program that includes this must itself have.
//
//   auto handler = dripgate::http::limit(limiter, hello);
//   auto response = handler(request, socket.remote_endpoint());
//
// A handler takes a request, and the peer if it wants it. It returns a response with a string
// body, or an `awaitable` of one; then a remote limiter is asked without blocking the thread.
// Threads: a limited handler is as safe as the handler inside.
#pragma once

#include <concepts>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>

#include <dripgate/async_ask.hpp>
#include <dripgate/http/asio_address.hpp>
#include <dripgate/http/limit.hpp>

namespace dripgate::http {

/// The `request_view` of a Beast request.
template <class Request>
class beast_request final : public request_view {
 public:
  /// `request` must outlive it.
  beast_request(const Request& request, const boost::asio::ip::tcp::endpoint& peer)
      : request_{&request}, peer_{address_of(peer.address())} {}
  beast_request(const Request&&, const boost::asio::ip::tcp::endpoint&) = delete;

  /// The request itself.
  const Request& native() const { return *request_; }

  // For the library's own parts:

  address peer() const override { return peer_; }
  std::string_view method() const override { return request_->method_string(); }
  std::string_view target() const override { return request_->target(); }

  std::vector<std::string_view> header_lines(std::string_view name) const override {
    std::vector<std::string_view> lines;
    for (auto [line, end] = request_->equal_range(name); line != end; ++line) {
      lines.emplace_back(line->value());
    }
    return lines;
  }

 private:
  const Request* request_;
  address peer_;
};

// For the library's own parts:

template <class Body, class Fields>
struct adapter<boost::beast::http::request<Body, Fields>> {
  using request = boost::beast::http::request<Body, Fields>;
  using response = boost::beast::http::response<boost::beast::http::string_body>;
  using endpoint = boost::asio::ip::tcp::endpoint;

  template <class Handler, class Request, class... More>
  static constexpr bool accepts = sizeof...(More) == 1;

  template <class Choose, class Handler, class Request>
  static auto run(const Choose& choose, Handler& handler, Request&& asked, const endpoint& peer) {
    using result_type = decltype(call(handler, std::forward<Request>(asked), peer));
    verdict result;
    charges wanted = choose_charges(choose, beast_request<request>{asked, peer}, result);
    if constexpr (std::same_as<result_type, response>) {
      wanted.decide(result);
      return with_headers(result, result.admitted()
                                      ? call(handler, std::forward<Request>(asked), peer)
                                      : refusal(result, asked));
    } else {
      return run_later<Request>(std::move(wanted), std::move(result), handler,
                                std::forward<Request>(asked), peer);
    }
  }

 private:
  template <class Handler, class Request>
  static auto call(Handler& handler, Request&& asked, const endpoint& peer) {
    if constexpr (std::invocable<Handler&, Request, const endpoint&>) {
      return handler(std::forward<Request>(asked), peer);
    } else {
      return handler(std::forward<Request>(asked));
    }
  }

  /// `Request` is a reference if the caller kept the request; else the coroutine keeps it.
  template <class Request, class Handler>
  static boost::asio::awaitable<response> run_later(charges wanted, verdict result,
                                                    Handler& handler, Request asked,
                                                    endpoint peer) {
    std::vector<claim> claims(wanted.claims().begin(), wanted.claims().end());
    auto [error, outcome] = co_await async_try_reserve_all(
        std::move(claims), boost::asio::as_tuple(boost::asio::use_awaitable));
    wanted.report(error, std::move(outcome), result);
    if (!result.admitted()) co_return with_headers(result, refusal(result, asked));
    co_return with_headers(result, co_await call(handler, std::forward<Request>(asked), peer));
  }

  static response refusal(const verdict& result, const request& asked) {
    response answer;
    answer.result(result.status());
    answer.version(asked.version());
    answer.keep_alive(asked.keep_alive());
    answer.set(boost::beast::http::field::content_type, "text/plain");
    answer.content_length(result.body().size());
    if (asked.method() != boost::beast::http::verb::head) answer.body() = result.body();
    return answer;
  }

  static response with_headers(const verdict& result, response answer) {
    result.for_each_header(
        [&](std::string_view name, std::string_view value) { answer.insert(name, value); });
    return answer;
  }
};

}  // namespace dripgate::http
