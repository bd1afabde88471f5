// Why a wait or a shared limiter failed. A refusal is never one of these: it is a `decision`.
// Threads: plain values.
#pragma once

#include <cstdint>
#include <system_error>
#include <type_traits>

#include <dripgate/detail/cpp20.hpp>

namespace dripgate {

/// Compare a `std::error_code` or a `boost::system::error_code` with one of these.
enum class errc : std::uint8_t {
  cost_never_fits = 1,  // the cost is above the burst or the count, so no wait would do
  queue_full,           // the throttle already has `max_waiters`
  timed_out,            // the wait's timeout or deadline came first
  cancelled,            // its stop token was stopped; Asio's calls say `operation_aborted`
  closed,               // the throttle or the store was closed

  store_unreachable,       // there is no connection to the store
  store_timed_out,         // it did not answer within `timeout`
  store_overloaded,        // this process has more calls than it can send in time
  store_login_rejected,    // it rejected the user, the password, the database or a command
  store_state_unreadable,  // the key holds state of an unknown type or version
  store_slots_differ,      // in a cluster, the claims do not lie in one slot
  store_failed,            // it answered with another error

  inherited,  // the throttle or the store was made before a `fork`, and this is the child
};

/// The category of these codes, whose messages name the fix.
const std::error_category& error_category() noexcept;

/// The code as a `std::error_code`, to which it also converts by itself.
inline std::error_code make_error_code(errc code) noexcept {
  return {static_cast<int>(code), error_category()};
}

}  // namespace dripgate

template <>
struct std::is_error_code_enum<dripgate::errc> : std::true_type {};
