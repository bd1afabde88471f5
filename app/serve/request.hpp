// A request's head, checked, as the rules and the proxy see it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/attributes.hpp"
#include "net/message_reader.hpp"

namespace dripgate::app {

/// Takes `_` for `-`, as CGI and the frameworks after it do.
bool is_same_header(std::string_view left, std::string_view right);

class request final : public attributes {
 public:
  request(const message_head& head, const http::address& peer)
      : head_{&head}, peer_{peer}, peer_text_{peer.to_string()} {}

  /// Finds the host and the path of the head that was just read. Throws `http::bad_request`.
  void locate();

  /// Becomes the request that another proxy asks about. Throws `http::bad_request`.
  void take_from_forwarded_headers();

  const message_head& head() const { return *head_; }
  const std::string& peer_text() const { return peer_text_; }
  std::string_view authority() const { return authority_; }

  http::address peer() const override { return peer_; }
  std::string_view host() const override { return host_name(authority_); }
  std::string_view method() const override { return method_; }
  std::string_view target() const override { return target_; }
  std::vector<std::string_view> header_lines(std::string_view name) const override;

 private:
  void set_target(std::string_view target, std::string_view authority);

  const message_head* head_;
  http::address peer_;
  std::string peer_text_;
  std::string_view method_;
  std::string_view target_;  // a path and a query, or `*`
  std::string_view authority_;
  std::string rooted_;
};

}  // namespace dripgate::app
