// Reads HTTP/1.1 messages from a channel's input with Beast's parser, copying nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>

#include "net/channel.hpp"

namespace dripgate::app {

using field = boost::beast::http::field;
using verb = boost::beast::http::verb;

inline constexpr std::size_t most_head_bytes = std::size_t{32} * 1024;
inline constexpr std::size_t most_header_lines = 200;

struct header_line {
  field known;
  std::string_view name;
  std::string_view value;
};

/// The text is viewed in the channel's input, and so lasts until the channel's next `fill`.
struct message_head {
  verb known_method = verb::unknown;
  std::string_view method;
  std::string_view target;
  unsigned status = 0;
  std::string_view reason;
  std::vector<header_line> lines;

  bool is_http_1_1 = true;
  bool keep_alive = false;
  bool chunked = false;
  std::optional<std::uint64_t> length;

  /// The value of the first such line, or nothing.
  std::string_view value_of(field name) const;
};

/// A Host header's name, without its port or a final dot.
std::string_view host_name(std::string_view authority);

enum class progress : std::uint8_t { done, need_more, malformed, too_large };

/// Where a body's bytes go: nowhere, or onto the end of some output, perhaps in chunks.
struct body_sink {
  std::string* output = nullptr;
  bool chunked = false;
};

template <bool IsRequest>
class message_reader {
 public:
  /// Consumes the next head, once it is whole. A head whose framing is ambiguous is malformed.
  /// `headless` says that a response has no body, whatever its head says.
  progress read_head(channel& from, bool headless = false);

  /// Reads until a head is whole or wrong. `need_more` then means that the peer closed or was slow.
  task<progress> await_head(channel& from, instant deadline);

  /// Passes on what has arrived of the body.
  progress read_body(channel& from, body_sink sink);

  /// Ends a body that lasts until the peer closes. False if this one does not.
  bool read_end_of_input(body_sink sink);

  const message_head& head() const { return head_; }
  bool is_done() const { return parser_->is_done(); }

 private:
  class parser final : public boost::beast::http::basic_parser<IsRequest> {
   public:
    parser(message_head& head, std::string_view input) : head_{head}, input_{input} {}

    void send_body_to(body_sink sink) { sink_ = sink; }

   private:
    using text = boost::beast::string_view;

    void on_request_impl(verb known, text method, text target, int version, error_code&) override;
    void on_response_impl(int status, text reason, int version, error_code&) override;
    void on_field_impl(field known, text name, text value, error_code& error) override;
#if BOOST_VERSION >= 109000
    void on_trailer_field_impl(field, text, text, error_code&) override {}
#endif
    void on_header_impl(error_code& error) override;
    void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
    std::size_t on_body_impl(text piece, error_code&) override;
    void on_chunk_header_impl(std::uint64_t, text, error_code&) override {}
    std::size_t on_chunk_body_impl(std::uint64_t, text piece, error_code& error) override;
    void on_finish_impl(error_code&) override;

    message_head& head_;
    std::string_view input_;
    body_sink sink_;
    bool head_is_done_ = false;
  };

  message_head head_;
  std::optional<parser> parser_;
  std::size_t already_seen_ = 0;
};

using request_reader = message_reader<true>;
using response_reader = message_reader<false>;

}  // namespace dripgate::app
