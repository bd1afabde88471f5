// What the rules may ask about a call. Each front supplies it from its own kind of request.
#pragma once

#include <string_view>

#include <dripgate/http/keys.hpp>

namespace dripgate::app {

class attributes : public http::request_view {
 public:
  /// Without a port or a final dot. Empty if the call names none.
  virtual std::string_view host() const = 0;

 protected:
  attributes() = default;
  attributes(const attributes&) = default;
  attributes& operator=(const attributes&) = default;
  ~attributes() = default;
};

}  // namespace dripgate::app
