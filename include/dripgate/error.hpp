// Why a wait or a shared limiter failed. A refusal is never one of these: it is a `decision`.
#pragma once

#include <cstdint>
#include <system_error>
#include <type_traits>

#include <dripgate/detail/cpp20.hpp>

namespace dripgate {

enum class errc : std::uint8_t {
  // A throttle's.
  cost_never_fits = 1,
  queue_full,
  timed_out,
  cancelled,
  closed,

  // A shared store's.
  store_unreachable,
  store_timed_out,
  store_overloaded,
  store_login_rejected,
  store_state_unreadable,
  store_slots_differ,
  store_failed,
};

const std::error_category& error_category() noexcept;

inline std::error_code make_error_code(errc code) noexcept {
  return {static_cast<int>(code), error_category()};
}

}  // namespace dripgate

template <>
struct std::is_error_code_enum<dripgate::errc> : std::true_type {};
