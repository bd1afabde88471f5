// One admitted request on its way to the upstream, and the response on its way back. Bodies stream
// both ways at once, a piece at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <dripgate/http/verdict.hpp>

#include "net/response.hpp"
#include "net/side_task.hpp"
#include "serve/request.hpp"
#include "serve/worker.hpp"

namespace dripgate::app {

/// What a connection lends to its exchanges.
struct client_side {
  channel& link;
  request_reader& reader;
  const request& asked;
  const http::verdict& verdict;
  reply_style& style;  // `keep_alive` is cleared if the connection cannot go on
};

class exchange {
 public:
  exchange(worker& owner, const site& target, client_side client)
      : worker_{owner}, site_{target}, client_{client} {}

  /// Returns when the response began. Its last piece is left in the client's output.
  task<instant> run();

 private:
  task<error_code> send_and_await_head(const std::string& outgoing);
  bool is_acceptable(const message_head& head) const;
  task<error_code> relay_interim(const message_head& head);
  task<> upload();
  task<> relay_response();
  task<> tunnel();
  nanoseconds upstream_timeout() const;
  void answer_fault(error_code error);
  void note_fault(error_code error) const;
  void answer(unsigned status, std::string_view text) const;

  const timeout_settings& timeouts() const { return site_.config().timeouts; }

  worker& worker_;
  const site& site_;
  client_side client_;
  bool wants_websocket_ = false;

  std::shared_ptr<channel> upstream_;
  response_reader response_;
  bool heard_upstream_ = false;
  bool reusable_ = false;

  std::optional<side_task> upload_;
  bool awaits_client_ = false;
  bool upload_abandoned_ = false;
  bool upload_failed_ = false;  // by the client's fault
};

}  // namespace dripgate::app
