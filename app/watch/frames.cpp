#include "watch/frames.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include <fmt/compile.h>
#include <boost/json/serialize.hpp>
#include <boost/locale/encoding_utf.hpp>

namespace dripgate::app {
namespace {

constexpr std::size_t most_value_bytes = std::size_t{64} * 1024;
constexpr std::size_t most_other_bytes = 1024;  // of a key, or of a header's name or value
constexpr std::size_t most_headers = 64;

/// Nothing if the bytes are not text. A cut may have split the last character, which then goes.
std::optional<std::string_view> as_text(std::string_view bytes, bool was_cut) {
  namespace utf = boost::locale::utf;
  unsigned char unusual = 0;
  for (const char c : bytes) unusual |= static_cast<signed char>(c) < ' ' ? 1 : 0;  // it vectorises
  if (unusual == 0) return bytes;

  for (const char* next = bytes.begin(); next != bytes.end();) {
    const char* const start = next;
    const utf::code_point letter = utf::utf_traits<char>::decode(next, bytes.end());
    if (letter == utf::incomplete && was_cut) return std::string_view{bytes.begin(), start};
    const bool is_control =
        letter < ' ' && letter != '\t' && letter != '\n' && letter != '\r' && letter != '\033';
    if (letter == utf::illegal || letter == utf::incomplete || is_control) return std::nullopt;
  }
  return bytes;
}

std::string as_base64(std::string_view bytes) {
  std::string text(((bytes.size() + 2) / 3 * 4) + 1, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  text.pop_back();
  return text;
}

}  // namespace

std::string error_frame(std::string_view message, std::string_view about) {
  // A frame must be valid UTF-8, and a message may quote anything.
  const std::string text = boost::locale::conv::utf_to_utf<char>(message.begin(), message.end());
  return boost::json::serialize(
      boost::json::object{{"type", "error"}, {"about", about}, {"message", text}});
}

const std::string& record_formatter::frame_of(const rd_kafka_message_t& record) {
  std::array<char, 128> start{};
  frame_.assign(start.data(),
                fmt::format_to(
                    start.data(),
                    FMT_COMPILE(R"({{"type":"message","partition":{},"offset":{},"timestamp":{},)"),
                    record.partition, record.offset, rd_kafka_message_timestamp(&record, nullptr)));
  append_bytes("key", record.key, record.key_len, most_other_bytes);
  frame_ += ',';
  append_bytes("value", record.payload, record.len, most_value_bytes);
  append_headers(record);
  return frame_ += '}';
}

void record_formatter::append_headers(const rd_kafka_message_t& record) {
  rd_kafka_headers_t* headers = nullptr;
  const std::size_t count =
      rd_kafka_message_headers(&record, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR
          ? rd_kafka_header_cnt(headers)
          : 0;
  frame_ += R"(,"headers":[)";
  for (std::size_t i = 0; i < std::min(count, most_headers); ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    std::size_t size = 0;
    rd_kafka_header_get_all(headers, i, &name, &value, &size);
    frame_ += i == 0 ? "{" : ",{";
    append_bytes("key", name, std::strlen(name), most_other_bytes);
    frame_ += ',';
    append_bytes("value", value, size, most_other_bytes);
    frame_ += '}';
  }
  frame_ += ']';
  if (count > most_headers) frame_ += fmt::format(R"(,"headers_cut_from":{})", count);
}

void record_formatter::append_bytes(std::string_view name, const void* data, std::size_t size,
                                    std::size_t most) {
  frame_.append("\"").append(name).append("\":");
  if (data == nullptr) {
    frame_ += "null";
    return;
  }
  const std::string_view shown{static_cast<const char*>(data), std::min(size, most)};
  if (const std::optional<std::string_view> text = as_text(shown, size > most)) {
    append_string(*text);
  } else {
    frame_ += fmt::format(R"("{}","{}_encoding":"base64")", as_base64(shown), name);
  }
  if (size > most) frame_ += fmt::format(R"(,"{}_cut_from":{})", name, size);
}

void record_formatter::append_string(std::string_view text) {
  serializer_.reset(boost::json::string_view{text});
  while (!serializer_.done()) frame_ += serializer_.read(piece_.data(), piece_.size());
}

}  // namespace dripgate::app
