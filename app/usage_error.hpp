// Wrong usage or configuration is a std::invalid_argument, which ends the program with status 2.
#pragma once

#include <stdexcept>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace dripgate::app {

template <class... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw std::invalid_argument{fmt::format(format, std::forward<Arguments>(arguments)...)};
}

/// Runs `action`, and says where a fault in it lies.
template <class Action>
auto while_reading(std::string_view place, const Action& action) {
  try {
    return action();
  } catch (const std::invalid_argument& fault) {
    reject("{}: {}", place, fault.what());
  }
}

}  // namespace dripgate::app
