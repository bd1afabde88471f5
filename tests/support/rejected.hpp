// For tests of wrong use.
#pragma once

#include <stdexcept>
#include <string>

#include <gmock/gmock.h>

namespace dripgate::testing {

/// Matches a function that throws std::invalid_argument, with `fix` in its message.
inline auto is_rejected_with(const std::string& fix) {
  return ::testing::ThrowsMessage<std::invalid_argument>(::testing::HasSubstr(fix));
}

}  // namespace dripgate::testing

/// Expects that `expression` is rejected, with `fix` in the message.
#define EXPECT_REJECTED(fix, ...) \
  EXPECT_THAT(([&] { static_cast<void>(__VA_ARGS__); }), dripgate::testing::is_rejected_with(fix))
