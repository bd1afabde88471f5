// What `http::limit` returns, and what an adapter builds on.
#pragma once

#include <concepts>
#include <functional>
#include <utility>

#include <dripgate/http/charges.hpp>
#include <dripgate/http/keys.hpp>
#include <dripgate/http/verdict.hpp>

namespace dripgate::detail {

/// Throws std::invalid_argument if `limiter` would not keep clients apart as it seems to.
void check_keys(const gate& limiter, bool has_key);

}  // namespace dripgate::detail

namespace dripgate::http {

// For the library's own parts:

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

}  // namespace dripgate::http
