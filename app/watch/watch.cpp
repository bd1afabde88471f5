// The HTTP side of `watch`: the page, the list of topics, and the way in to a view.
#include "watch/watch.hpp"

#include <malloc.h>

#include <spdlog/spdlog.h>
#include <boost/asio/signal_set.hpp>
#include <boost/json/serialize.hpp>
#include <boost/url/parse.hpp>

#include "net/listener.hpp"
#include "net/response.hpp"
#include "usage_error.hpp"
#include "watch/access.hpp"
#include "watch/demo.hpp"
#include "watch/viewer.hpp"

namespace dripgate::app {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_viewers = 100;
constexpr std::size_t most_connections = 1000;
constexpr auto request_timeout = 10s;

struct page_file {
  std::string_view path;
  std::string_view type;
  std::string_view text;
};

// clang-format off
constexpr auto page_files = std::to_array<page_file>({
    {"/", "text/html; charset=utf-8",
#include "watch/page/index.html.inc"
    }, {"/page.css", "text/css",
#include "watch/page/page.css.inc"
    }, {"/chart.js", "text/javascript",
#include "watch/page/chart.js.inc"
    }, {"/page.js", "text/javascript",
#include "watch/page/page.js.inc"
    }, {"/record.js", "text/javascript",
#include "watch/page/record.js.inc"
    }, {"/stream.js", "text/javascript",
#include "watch/page/stream.js.inc"
    }});
// clang-format on

void answer(channel& client, const message_head& head, unsigned status, std::string_view body,
            std::string_view type = "text/plain") {
  append_status_line(client.output(), status);
  client.output() +=
      "Content-Security-Policy: default-src 'self'; img-src data:; frame-ancestors 'none'\r\n"
      "X-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\nCache-Control: "
      "no-store\r\n";
  append_text(client.output(), body, {}, {.headless = head.known_method == verb::head}, type);
}

std::string as_json(const topic_list& list) {
  if (!list.fault.empty()) return error_frame(list.fault, "kafka");
  boost::json::array topics;
  for (const auto& [name, partitions] : list.partitions)
    topics.push_back({{"name", name}, {"partitions", partitions}});
  return boost::json::serialize(topics);
}

/// Counts something for as long as it lives.
class counted {
 public:
  explicit counted(std::size_t& count) : count_{++count} {}
  counted(const counted&) = delete;
  counted& operator=(const counted&) = delete;
  ~counted() { --count_; }

 private:
  std::size_t& count_;
};

class watch_server {
 public:
  watch_server(const watch_flags& flags, const std::string& brokers)
      : usual_limit_{blaming("--limit", [&] { return read_view_limit(flags.limit); })},
        settings_{flags, brokers},
        clients_{io_, blaming("--listen", [&] { return parse_endpoint(flags.listen); }),
                 "--listen"} {}

  void run() {
    asio::signal_set signals{io_, SIGINT, SIGTERM};
    signals.async_wait([this](error_code /*error*/, int /*signal*/) { io_.stop(); });
    spawn(io_, clients_.run([this]() -> auto& { return io_; },
                            [this](tcp_socket socket) { spawn(io_, serve(std::move(socket))); }));
    spdlog::info("listening on {}/{}{}; open it in a browser", url_of(clients_.endpoint()),
                 access_.token().empty() ? "" : "?token=", access_.token());
    io_.run();
  }

 private:
  task<> serve(tcp_socket socket) {
    if (connections_ == most_connections) co_return turn_away(socket, "too many connections");
    const counted open{connections_};
    const auto client = std::make_shared<channel>(std::move(socket));
    request_reader reader;
    const progress got = co_await reader.await_head(*client, client->now() + request_timeout);
    if (got == progress::need_more) co_return;
    const auto url =
        boost::urls::parse_origin_form(got == progress::done ? reader.head().target : "");
    if (url) {
      co_await route(*client, reader.head(), *url);
    } else {
      answer(*client, {}, 400, "malformed request");
    }
    co_await client->flush(request_timeout);
  }

  task<> route(channel& client, const message_head& head, boost::urls::url_view url) {
    const std::string path = url.path();
    const auto* const file = std::ranges::find(page_files, path, &page_file::path);
    const auto token = url.params().find("token");
    // The page's parts are the same for everyone, and are fetched without the token.
    const bool is_public = file != page_files.end() && path != "/";
    const std::string in_url = token == url.params().end() ? "" : (*token).value;
    const std::string& offered = is_public ? access_.token() : in_url;

    if (const std::string_view objection = access_.objection(head, offered); !objection.empty()) {
      answer(client, head, 403, objection);
    } else if (file != page_files.end()) {
      answer(client, head, 200, file->text, file->type);
    } else if (path == "/topics") {
      const topic_list list = co_await topics_.topics();
      answer(client, head, list.fault.empty() ? 200 : 502, as_json(list), "application/json");
    } else if (path == "/ws") {
      co_await open_view(std::move(client.socket()), head, url);
      malloc_trim(0);  // or the prefetch stays with the allocator
    } else {
      answer(client, head, 404, "not found");
    }
  }

  /// A browser shows nothing of a refused handshake, so a fault is told over the open socket.
  task<> open_view(tcp_socket opened, const message_head& head, boost::urls::url_view url) {
    const auto work = std::make_shared<bell>(io_.get_executor());
    viewer_socket socket{std::move(opened), [work] { work->ring(); }};
    if (!socket.accept(head)) co_return;
    std::optional<view> wanted;
    try {
      if (viewers_ == most_viewers)
        reject("there are already {} viewers; close a tab", most_viewers);
      wanted = read_view(url, usual_limit_);
    } catch (const std::invalid_argument& fault) {
      socket.send(error_frame(fault.what(), "view"));
    }
    if (!wanted) co_return co_await socket.close();
    const counted open{viewers_};
    viewer watching{socket, work, io_.get_executor(), std::move(*wanted), settings_, topics_};
    co_await watching.run();
  }

  any_policy usual_limit_;
  kafka_settings settings_;
  asio::io_context io_{1};
  listener clients_;
  access_check access_{clients_.endpoint().address().is_loopback()};
  catalog topics_{settings_};
  std::size_t connections_ = 0;
  std::size_t viewers_ = 0;
};

}  // namespace

void watch(const watch_flags& flags) {
  std::optional<demo_cluster> demo;
  if (flags.demo) demo.emplace();
  watch_server server{flags, demo ? demo->brokers() : flags.brokers};
  server.run();
  // It only looked, so there is nothing to finish, and librdkafka's threads can be slow to end.
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace dripgate::app
