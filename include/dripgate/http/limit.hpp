// Wraps a handler and gives back a limited one. Include an adapter, beast.hpp or httplib.hpp,
// rather than this. A limited handler is as thread-safe as the handler inside, and the limiters
// must outlive it.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <dripgate/gate.hpp>
#include <dripgate/http/keys.hpp>
#include <dripgate/http/verdict.hpp>

namespace dripgate::detail {

/// Throws std::invalid_argument if `limiter` would not keep clients apart as it seems to.
void check_keys(const gate& limiter, bool has_key);

}  // namespace dripgate::detail

namespace dripgate::http {

/// The limits that one request must pass, all or nothing. With none, it is exempt.
class charges {
 public:
  charges() = default;
  charges(const claim& only, text_view name = default_name) { add(only, name); }

  /// `name` stands for this limit in the headers.
  charges& add(const claim& wanted, text_view name);

  void clear() {
    claims_.clear();
    names_.clear();
  }

  std::span<claim> claims() { return claims_; }

  /// Asks the gates, blocking if they are remote, and adds their answer to `result`.
  void decide(verdict& result);

  /// Adds the gates' answer to `result`. A failure to ask them is 503.
  void report(std::error_code error, std::span<const decision> answers, verdict& result) const;

 private:
  std::vector<claim> claims_;
  std::string names_;  // each ended by a line feed
};

/// Lets the request pass without asking any limit.
inline charges exempt() { return {}; }

/// Joins a framework to the middleware, by its type of request.
template <class Request>
struct adapter;

/// Calls `function` with the framework's own request if it takes one, or else with the view.
template <class Function, class View>
decltype(auto) call_with_request(const Function& function, const View& view) {
  if constexpr (std::invocable<const Function&, const View&>) {
    return std::invoke(function, view);
  } else {
    return std::invoke(function, view.native());
  }
}

/// `choose(request)`, or a refusal with 400 in `result` if that throws `bad_request`.
template <class Choose, class View>
charges choose_charges(const Choose& choose, const View& view, verdict& result) {
  try {
    return call_with_request(choose, view);
  } catch (const bad_request& fault) {
    result.fail(400, fault.what());
    return {};
  }
}

template <class Choose, class Handler>
class limited_handler {
 public:
  limited_handler(Choose choose, Handler handler)
      : choose_{std::move(choose)}, handler_{std::move(handler)} {
    detail::check_not_null(choose_);
    detail::check_not_null(handler_);
  }

  template <class Request, class... More>
    requires(adapter<std::remove_cvref_t<Request>>::template accepts<Handler, Request, More...>)
  auto operator()(Request&& request, More&&... more) {
    return adapter<std::remove_cvref_t<Request>>::run(
        choose_, handler_, std::forward<Request>(request), std::forward<More>(more)...);
  }

 private:
  Choose choose_;
  Handler handler_;
};

/// `choose(request)` returns a claim, `charges` or `exempt()`: the limiter, the key and the cost.
template <class Choose, class Handler>
  requires(!std::derived_from<Choose, gate>)
auto limit(Choose choose, Handler handler) {
  return limited_handler{std::move(choose), std::move(handler)};
}

/// One limit for each `key_of(request)`, such as `by_address{}`.
template <class KeyOf, class Handler>
auto limit(gate& limiter, KeyOf key_of, Handler handler) {
  detail::check_not_null(key_of);
  detail::check_keys(limiter, true);
  const auto choose = [&limiter, key_of = std::move(key_of)](const auto& view) {
    return limiter.claim_for(call_with_request(key_of, view));
  };
  return limit(choose, std::move(handler));
}

/// One limit, shared by all clients.
template <class Handler>
auto limit(gate& limiter, Handler handler) {
  detail::check_keys(limiter, false);
  return limit([wanted = limiter.claim_for("")](const request_view&) { return wanted; },
               std::move(handler));
}

}  // namespace dripgate::http
