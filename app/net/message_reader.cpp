#include "net/message_reader.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include <dripgate/http/text.hpp>

namespace dripgate::app {

using parse_error = boost::beast::http::error;

std::string_view host_name(std::string_view authority) {
  const std::size_t port =
      authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  return http::trimmed(authority.substr(0, port), ".");
}

std::string_view message_head::value_of(field name) const {
  const auto line = std::ranges::find(lines, name, &header_line::known);
  return line == lines.end() ? std::string_view{} : line->value;
}

template <bool IsRequest>
progress message_reader<IsRequest>::read_head(channel& from, bool headless) {
  // RFC 9112, section 2.2: some clients send a blank line after a body.
  while (from.input().starts_with("\r\n")) from.consume(2);
  const std::string_view input = from.input();
  if (input.empty() || input == "\r") return progress::need_more;

  // The input may have moved, so a partial head is parsed anew, once it has gained a line.
  const bool gained_line =
      already_seen_ == 0 || input.find('\n', already_seen_) != std::string_view::npos;
  already_seen_ = input.size();
  if (!gained_line && input.size() < most_head_bytes) return progress::need_more;

  head_.lines.clear();
  parser_.emplace(head_, input);
  parser_->header_limit(most_head_bytes);
  parser_->body_limit(boost::none);
  parser_->skip(headless);
  error_code error;
  const std::size_t used =
      parser_->put(asio::buffer(input.data(), std::min(input.size(), most_head_bytes)), error);
  if (!error) {
    already_seen_ = 0;
    from.consume(used);
    return progress::done;
  }
  if (error == parse_error::need_more) {
    return input.size() < most_head_bytes ? progress::need_more : progress::too_large;
  }
  return error == parse_error::header_limit ? progress::too_large : progress::malformed;
}

template <bool IsRequest>
task<progress> message_reader<IsRequest>::await_head(channel& from, instant deadline) {
  progress got = progress::need_more;
  while (got == progress::need_more && !co_await from.fill(deadline)) got = read_head(from);
  co_return got;
}

template <bool IsRequest>
progress message_reader<IsRequest>::read_body(channel& from, body_sink sink) {
  parser_->send_body_to(sink);
  while (!parser_->is_done()) {
    if (from.input().empty()) return progress::need_more;
    error_code error;
    from.consume(parser_->put(asio::buffer(from.input()), error));
    if (error == parse_error::need_more) {
      // Only a chunk's header or the trailer is held back, and neither may grow without end.
      return from.input().size() < most_head_bytes ? progress::need_more : progress::too_large;
    }
    if (error) return progress::malformed;
  }
  return progress::done;
}

template <bool IsRequest>
bool message_reader<IsRequest>::read_end_of_input(body_sink sink) {
  parser_->send_body_to(sink);
  error_code error;
  parser_->put_eof(error);
  return !error;
}

template <bool IsRequest>
void message_reader<IsRequest>::parser::on_request_impl(verb known, text method, text target,
                                                        int version, error_code& /*error*/) {
  head_.known_method = known;
  head_.method = method;
  head_.target = target;
  head_.is_http_1_1 = version == 11;
}

template <bool IsRequest>
void message_reader<IsRequest>::parser::on_response_impl(int status, text reason, int version,
                                                         error_code& /*error*/) {
  head_.status = static_cast<unsigned>(status);
  head_.reason = reason;
  head_.is_http_1_1 = version == 11;
}

template <bool IsRequest>
void message_reader<IsRequest>::parser::on_field_impl(field known, text name, text value,
                                                      error_code& error) {
  if (head_is_done_) return;  // trailer fields are dropped, as RFC 9112, section 7.1.2 allows
  // Beast unfolds a folded line into a buffer of its own. RFC 9112, section 5.2 lets us reject it.
  const bool folded = !value.empty() && (std::less{}(value.data(), input_.data()) ||
                                         std::less{}(&input_.back(), value.data()));
  if (folded) {
    error = parse_error::bad_obs_fold;
  } else if (head_.lines.size() == most_header_lines) {
    error = parse_error::header_limit;
  } else {
    head_.lines.push_back({known, name, value});
  }
}

template <bool IsRequest>
void message_reader<IsRequest>::parser::on_header_impl(error_code& error) {
  head_is_done_ = true;
  const auto length = this->content_length();
  head_.length = length ? std::optional{*length} : std::nullopt;
  head_.chunked = this->chunked();
  head_.keep_alive = this->keep_alive();

  // Beast lets a coding that it does not know pass, which leaves the body's length in doubt.
  for (const header_line& line : head_.lines) {
    if (line.known == field::transfer_encoding &&
        (!head_.is_http_1_1 || !http::equal_ignoring_case(line.value, "chunked"))) {
      error = parse_error::bad_transfer_encoding;
    }
  }
}

template <bool IsRequest>
std::size_t message_reader<IsRequest>::parser::on_body_impl(text piece, error_code& /*error*/) {
  if (sink_.output == nullptr || piece.empty()) return piece.size();
  if (sink_.chunked) fmt::format_to(std::back_inserter(*sink_.output), "{:x}\r\n", piece.size());
  sink_.output->append(piece);
  if (sink_.chunked) sink_.output->append("\r\n");
  return piece.size();
}

template <bool IsRequest>
std::size_t message_reader<IsRequest>::parser::on_chunk_body_impl(std::uint64_t /*left*/,
                                                                  text piece, error_code& error) {
  return on_body_impl(piece, error);
}

template <bool IsRequest>
void message_reader<IsRequest>::parser::on_finish_impl(error_code& /*error*/) {
  if (sink_.chunked) sink_.output->append("0\r\n\r\n");
}

template class message_reader<true>;
template class message_reader<false>;

}  // namespace dripgate::app
