// The HTTP side of `watch`: the page, the list of topics, and the way in to a view.
#include "watch/watch.hpp"

#include <malloc.h>

#include <spdlog/spdlog.h>
#include <boost/asio/signal_set.hpp>
#include <boost/json/serialize.hpp>

#include "config/endpoint.hpp"
#include "net/counted.hpp"
#include "net/page_server.hpp"
#include "usage_error.hpp"
#include "watch/access.hpp"
#include "watch/demo.hpp"
#include "watch/viewer.hpp"

namespace dripgate::app {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_viewers = 100;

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

std::string as_json(const topic_list& list) {
  if (!list.fault.empty()) return error_frame(list.fault, "kafka");
  boost::json::array topics;
  for (const auto& [name, partitions] : list.partitions)
    topics.push_back({{"name", name}, {"partitions", partitions}});
  return boost::json::serialize(topics);
}

class watch_server {
 public:
  watch_server(const watch_flags& flags, const std::string& brokers)
      : usual_limit_{while_reading("--limit", [&] { return read_view_limit(flags.limit); })},
        settings_{flags, brokers},
        clients_{io_,
                 while_reading("--listen", [&] { return parse_endpoint(flags.listen); }),
                 "--listen",
                 {.connections = 1000, .timeout = 10s}} {}

  void run() {
    asio::signal_set signals{io_, SIGINT, SIGTERM};
    signals.async_wait([this](error_code /*error*/, int /*signal*/) { io_.stop(); });
    clients_.start([this](const page_request& asked) { return route(asked); });
    spdlog::info("listening on {}/{}{}; open it in a browser", url_of(clients_.endpoint()),
                 access_.token().empty() ? "" : "?token=", access_.token());
    io_.run();
  }

 private:
  task<> route(const page_request& asked) {
    const auto& [client, head, url] = asked;
    const std::string path = url.path();
    const auto* const file = std::ranges::find(page_files, path, &page_file::path);
    const auto token = url.params().find("token");
    // The page's parts are the same for everyone, and are fetched without the token.
    const bool is_public = file != page_files.end() && path != "/";
    const std::string in_url = token == url.params().end() ? "" : (*token).value;
    const std::string& offered = is_public ? access_.token() : in_url;

    if (const std::string_view objection = access_.objection(head, offered); !objection.empty()) {
      asked.answer(403, objection);
    } else if (file != page_files.end()) {
      asked.answer(200, file->text, file->type);
    } else if (path == "/topics") {
      const topic_list list = co_await topics_.topics();
      asked.answer(list.fault.empty() ? 200 : 502, as_json(list), "application/json");
    } else if (path == "/ws") {
      co_await open_view(std::move(client.socket()), head, url);
      malloc_trim(0);  // or the prefetch stays with the allocator
    } else {
      asked.answer(404, "not found");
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
  page_server clients_;
  access_check access_{clients_.endpoint().address().is_loopback()};
  catalog topics_{settings_};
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
