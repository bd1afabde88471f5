// The script returns the states that it saw. This runs the calls through their policies on those,
// to make the decisions. It does no I/O.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>
#include <system_error>

#include "redis/limits/call.hpp"

namespace dripgate::redis::detail {

/// Little-endian unsigned numbers. Past the end it reads zeros, and remembers.
class reply_reader {
 public:
  explicit reply_reader(std::string_view bytes) : rest_{bytes} {}

  std::uint64_t number(std::size_t bytes = 7) {
    std::uint64_t value = 0;
    overran_ = overran_ || rest_.size() < bytes;
    rest_.remove_prefix(rest_.copy(reinterpret_cast<char*>(&value), bytes));
    return value;
  }

  instant time() {
    const std::chrono::microseconds whole{number()};
    return instant{whole + std::chrono::nanoseconds{number(2)}};
  }

  bool overran() const { return overran_; }

 private:
  std::string_view rest_;
  bool overran_ = false;
};

/// Reads one operation, which stands for these equal calls, and fills in their answers.
std::error_code replay(reply_reader& in, instant now, std::span<call* const> calls);

}  // namespace dripgate::redis::detail
