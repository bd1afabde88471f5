// From a request to a verdict: which rules it matches, what their limits say, and the wait if
// they allow one. One for each connection, reused from request to request.
#pragma once

#include <vector>

#include <dripgate/http/limit.hpp>

#include "serve/request.hpp"
#include "serve/worker.hpp"

namespace dripgate::app {

class admission {
 public:
  explicit admission(worker& owner) : worker_{&owner} {}

  /// Decides if that needs neither the store nor a wait. If it returns false, `decide_later` must
  /// follow, while `rules` lives.
  bool decide_now(const site& rules, const request& asked);

  /// False if the client hung up while it waited; it is then refused, in case it still reads.
  task<bool> decide_later(channel& client);

  /// Refuses without asking any limit.
  void refuse(unsigned status, std::string_view reason);

  const http::verdict& verdict() const { return verdict_; }

 private:
  struct rehearsal {
    const rule* dry;
    claim wanted;
  };

  void select(const site& rules, const request& asked);
  void warn_once_of_forwarding(const site& rules, const request& asked) const;
  bool is_behind_a_queue();
  nanoseconds allowed_wait() const;
  task<error_code> ask(intent purpose, bool for_free = false);
  task<error_code> wait_turn(channel& client, nanoseconds longest);
  void hold_back(nanoseconds wait);
  void conclude(std::error_code error);
  void rehearse();

  worker* worker_;
  const site* site_ = nullptr;
  http::address client_;
  plain_path path_;
  std::vector<const rule*> matched_;
  std::vector<rehearsal> dry_runs_;
  http::charges charges_;          // one for each matched rule
  std::vector<decision> answers_;  // likewise
  bool may_wait_ = false;
  bool asked_ = false;
  http::verdict verdict_;
};

}  // namespace dripgate::app
