// Wraps a handler and gives back a limited one. Include an adapter, beast.hpp or httplib.hpp,
// rather than this. The limiters must outlive the limited handler.
// Threads: a limited handler is as safe as the handler inside.
#pragma once

#include <concepts>
#include <utility>

#include <dripgate/gate.hpp>
#include <dripgate/http/charges.hpp>
#include <dripgate/http/keys.hpp>
#include <dripgate/http/limited_handler.hpp>

namespace dripgate::http {

/// `choose(request)` returns a claim, `charges` or `exempt()`: the limiter, the key and the cost.
/// It gets a `request_view`, or the framework's own request if it takes that.
/// Throws std::invalid_argument for a null function.
template <class Choose, class Handler>
  requires(!std::derived_from<Choose, gate>)
auto limit(Choose choose, Handler handler) {
  return limited_handler{std::move(choose), std::move(handler)};
}

/// One limit for each `key_of(request)`, such as `by_address{}`.
/// Throws std::invalid_argument if the limiter has no keys, for a null function, or for a
/// `by_header` with a wrong name.
template <class KeyOf, class Handler>
auto limit(gate& limiter, KeyOf key_of, Handler handler) {
  detail::check_not_null(key_of);
  if constexpr (std::same_as<KeyOf, by_header>) key_of.check_name();
  detail::check_keys(limiter, true);
  const auto choose = [&limiter, key_of = std::move(key_of)](const auto& view) {
    return limiter.claim(call_with_request(key_of, view));
  };
  return limit(choose, std::move(handler));
}

/// One limit, shared by all clients.
/// Throws std::invalid_argument for a `keyed_limiter`, or a null function.
template <class Handler>
auto limit(gate& limiter, Handler handler) {
  detail::check_keys(limiter, false);
  return limit([wanted = limiter.claim("")](const request_view&) { return wanted; },
               std::move(handler));
}

}  // namespace dripgate::http
