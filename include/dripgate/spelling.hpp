// What a mistyped word was likely meant to be.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <dripgate/detail/cpp20.hpp>

namespace dripgate {

// For the library's own parts:

/// The choice that `typed` is a slip of, the start of or a longer form of, in any letter case.
std::optional<std::string_view> nearest(std::string_view typed,
                                        std::span<const std::string_view> choices);

/// The end of a message: the nearest of `choices`, or else all of them.
std::string suggestion(std::string_view typed, std::span<const std::string_view> choices);

}  // namespace dripgate
