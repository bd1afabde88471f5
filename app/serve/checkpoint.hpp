// Translates between HTTP and the engine: a request goes in, and a status with headers comes out.
// One for each connection, reused from request to request.
#pragma once

#include <dripgate/http/verdict.hpp>

#include "engine/admission.hpp"
#include "serve/request.hpp"
#include "serve/worker.hpp"

namespace dripgate::app {

class checkpoint {
 public:
  explicit checkpoint(worker& owner) : worker_{&owner}, admission_{owner.own_desk} {}

  /// Decides if that needs neither the store nor a wait. If it returns false, `decide_later` must
  /// follow, while `asked` lives.
  bool decide_now(const request& asked);

  /// False if the client hung up while it waited; it is then refused, in case it still reads.
  task<bool> decide_later(channel& client);

  /// Refuses without asking any limit.
  void refuse(unsigned status, std::string_view reason);

  const http::verdict& verdict() const { return verdict_; }

 private:
  void translate();
  void warn_once_of_forwarding(const request& asked) const;

  worker* worker_;
  admission admission_;
  http::verdict verdict_;
};

}  // namespace dripgate::app
