#include "watch/viewer_socket.hpp"

#include <netinet/tcp.h>

#include <boost/asio/write.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace dripgate::app {
namespace {

namespace beast = boost::beast;
namespace websocket = beast::websocket;

constexpr std::size_t backed_up_bytes = std::size_t{128} * 1024;
constexpr std::size_t most_unsent_bytes = std::size_t{4} << 20;
constexpr std::size_t longest_command = 4096;

/// Takes every write at once and whole, and sends in the background. So Beast's blocking `write`
/// never blocks, and cannot split a frame that a pending read sends in reply to a ping.
class gathering_stream {
 public:
  using executor_type = executor;

  gathering_stream(tcp_socket socket, std::function<void()> on_drained)
      : state_{std::make_shared<state>(std::move(socket), std::move(on_drained))} {
    // Records should wait in Kafka, not in the kernel.
    const int most_in_kernel = backed_up_bytes;
    setsockopt(state_->socket.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_in_kernel,
               sizeof most_in_kernel);
  }
  gathering_stream(const gathering_stream&) = delete;
  gathering_stream& operator=(const gathering_stream&) = delete;

  /// A write that the kernel can take at once still goes out.
  ~gathering_stream() {
    state_->on_drained = {};
    asio::post(get_executor(), [left = state_] { left->close(); });
  }

  executor get_executor() const { return state_->socket.get_executor(); }
  tcp_socket& next_layer() const { return state_->socket; }
  std::size_t unsent() const { return state_->gathered.size(); }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, error_code& error) {
    if (unsent() > most_unsent_bytes) state_->close();
    error = state_->socket.is_open() ? error_code{} : asio::error::broken_pipe;
    if (error) return 0;
    const std::size_t before = unsent();
    for (const asio::const_buffer piece : beast::buffers_range_ref(buffers)) {
      state_->gathered.append(static_cast<const char*>(piece.data()), piece.size());
    }
    if (!std::exchange(state_->is_sending, true))
      asio::post(get_executor(), [own = state_] { send(own); });
    return unsent() - before;
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    error_code error;
    const std::size_t bytes = write_some(buffers, error);
    asio::post(get_executor(),
               beast::bind_front_handler(std::forward<Handler>(handler), error, bytes));
  }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    state_->socket.async_read_some(buffers, std::forward<Handler>(handler));
  }

  // Beast asks that these exist, and calls none of them here.
  template <class Buffers>
  std::size_t write_some(const Buffers& buffers);
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers);
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers, error_code& error);

  /// The destructor closes, after the last frame.
  template <class Handler>
  friend void async_teardown(beast::role_type /*role*/, gathering_stream& stream,
                             Handler&& handler) {
    asio::post(stream.get_executor(),
               beast::bind_front_handler(std::forward<Handler>(handler), error_code{}));
  }

 private:
  struct state {
    state(tcp_socket opened, std::function<void()> notify)
        : socket{std::move(opened)}, on_drained{std::move(notify)} {}

    void close() {
      error_code ignored;
      socket.close(ignored);
    }

    tcp_socket socket;
    std::function<void()> on_drained;
    std::string gathered;
    std::string sending;
    bool is_sending = false;
  };

  static void send(const std::shared_ptr<state>& own) {
    own->sending.clear();
    std::swap(own->sending, own->gathered);
    own->is_sending = !own->sending.empty();
    if (!own->is_sending) return;
    asio::async_write(own->socket, asio::buffer(own->sending),
                      [own](error_code error, std::size_t /*bytes*/) {
                        if (error) return own->close();
                        send(own);
                      });
    if (own->on_drained) own->on_drained();
  }

  std::shared_ptr<state> state_;
};

}  // namespace

struct viewer_socket::parts {
  parts(tcp_socket socket, std::function<void()> on_drained)
      : stream{std::move(socket), std::move(on_drained)} {}

  websocket::stream<gathering_stream, false> stream;
};

viewer_socket::viewer_socket(tcp_socket socket, std::function<void()> on_drained)
    : parts_{std::make_unique<parts>(std::move(socket), std::move(on_drained))} {
  parts_->stream.auto_fragment(false);
  parts_->stream.read_message_max(longest_command);
}

viewer_socket::~viewer_socket() = default;

bool viewer_socket::accept(const message_head& head) {
  beast::http::request<beast::http::empty_body> handshake{beast::http::verb::get, "/ws",
                                                          head.is_http_1_1 ? 11 : 10};
  for (const header_line& line : head.lines) handshake.insert(line.name, line.value);
  error_code error;
  parts_->stream.accept(handshake, error);
  return !error;
}

task<std::optional<std::string>> viewer_socket::read() {
  beast::flat_buffer text;
  const auto [error, bytes] = co_await parts_->stream.async_read(text, as_result);
  if (error) co_return std::nullopt;
  co_return std::string{static_cast<const char*>(text.data().data()), bytes};
}

void viewer_socket::send(std::string_view text) {
  error_code error;
  parts_->stream.write(asio::buffer(text), error);
  if (error) parts_->stream.next_layer().next_layer().close(error);  // which ends `read`
}

bool viewer_socket::is_backed_up() const {
  return parts_->stream.next_layer().unsent() >= backed_up_bytes;
}

task<> viewer_socket::close() {
  auto timeouts = websocket::stream_base::timeout::suggested(beast::role_type::client);
  timeouts.handshake_timeout = std::chrono::seconds{5};
  parts_->stream.set_option(timeouts);
  co_await parts_->stream.async_close(websocket::close_code::policy_error, as_result);
}

}  // namespace dripgate::app
