// Commands and replies, through hiredis.
#pragma once

#include <hiredis/hiredis.h>

#include <functional>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace dripgate::redis::detail {

inline std::string_view text_of(const redisReply& value) {
  return value.str == nullptr ? std::string_view{} : std::string_view{value.str, value.len};
}

inline std::span<redisReply* const> elements_of(const redisReply& value) {
  return {value.element, value.type == REDIS_REPLY_ARRAY ? value.elements : 0};
}

/// What came of a command: Redis's reply, which may be an error reply, or why there is none.
struct outcome {
  std::shared_ptr<const redisReply> reply;
  std::error_code error;
  std::string reason;
  bool was_hung_up_on = false;  // the server took the command, and then closed the connection

  bool is_error_reply(std::string_view start = {}) const {
    return reply && reply->type == REDIS_REPLY_ERROR && text_of(*reply).starts_with(start);
  }
  bool is_error_reply_about(std::string_view words) const {
    return is_error_reply() && text_of(*reply).find(words) != std::string_view::npos;
  }
};

using reply_handler = std::function<void(const outcome&)>;

inline std::string command(std::span<const std::string_view> words) {
  std::vector<const char*> starts(words.size());
  std::vector<std::size_t> lengths(words.size());
  for (std::size_t i = 0; i < words.size(); ++i) {
    starts[i] = words[i].data();
    lengths[i] = words[i].size();
  }
  char* formatted = nullptr;
  const auto length = redisFormatCommandArgv(&formatted, static_cast<int>(words.size()),
                                             starts.data(), lengths.data());
  if (length < 0) throw std::bad_alloc{};
  const std::unique_ptr<char, void (*)(char*)> owned{formatted, redisFreeCommand};
  return {formatted, static_cast<std::size_t>(length)};
}

inline std::string command(std::initializer_list<std::string_view> words) {
  return command(std::span{words});
}

}  // namespace dripgate::redis::detail
