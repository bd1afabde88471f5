// Who may read. Topics hold private data, and a browser lends its place on the network to every
// page that it shows. It does no I/O.
#pragma once

#include <string>
#include <string_view>

#include "net/message_reader.hpp"

namespace dripgate::app {

class access_check {
 public:
  /// Draws a token unless the listener is on loopback.
  explicit access_check(bool on_loopback);

  const std::string& token() const { return token_; }

  /// Why the request is refused, or nothing.
  std::string_view objection(const message_head& head, std::string_view offered_token) const;

 private:
  std::string token_;
};

}  // namespace dripgate::app
