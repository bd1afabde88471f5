// One client: parse a head, ask the limits, then answer or forward. Answers that are ready gather
// into one write, which is sent before anything waits. It belongs to its worker's thread.
#pragma once

#include <memory>
#include <optional>

#include "net/message_reader.hpp"
#include "net/response.hpp"
#include "serve/checkpoint.hpp"
#include "serve/request.hpp"
#include "serve/worker.hpp"

namespace dripgate::app {

class connection {
 public:
  static task<> serve(tcp_socket socket, worker& owner);

  connection(tcp_socket socket, const http::address& peer, worker& owner);
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection();

  /// Closes it if it is between requests.
  void close_if_idle();

 private:
  task<> run();
  std::optional<instant> prepare_to_read();
  bool decide_now();
  task<> finish_request(bool decided);
  task<> discard_body();
  void answer();
  void observe_latency(std::optional<instant> answered);
  void reject(progress fault);
  task<> linger();

  bool forwards() const { return checkpoint_.verdict().admitted() && site_->config().upstream; }
  const timeout_settings& timeouts() const { return site_->config().timeouts; }

  worker& worker_;
  std::shared_ptr<const site> site_;
  std::shared_ptr<channel> client_;
  request_reader reader_;
  request request_;
  checkpoint checkpoint_;
  reply_style style_;
  instant started_;
  std::optional<instant> head_deadline_;
  std::optional<instant> idle_deadline_;
  bool is_idle_ = false;
  bool is_forwarded_ = false;  // another proxy asked, as it should, about its client's request
};

}  // namespace dripgate::app
