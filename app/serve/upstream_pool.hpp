// Connections to the upstream, kept between requests. It belongs to one worker's thread.
#pragma once

#include <deque>
#include <memory>
#include <utility>

#include "net/channel.hpp"
#include "serve/address_book.hpp"
#include "serve/site.hpp"

namespace dripgate::app {

class upstream_pool {
 public:
  explicit upstream_pool(const executor& where) : expiry_timer_{where} {}

  /// The connection that was used last, if one is still open. Else null.
  std::shared_ptr<channel> take(const site& target);

  task<std::pair<error_code, std::shared_ptr<channel>>> connect(const site& target);

  void give_back(std::shared_ptr<channel> link, const site& target);

 private:
  struct idle_link {
    std::shared_ptr<channel> link;
    instant expires;
  };

  bool serves(const site& target);
  void expire();

  std::uint64_t version_ = 0;  // of the site whose upstream the members below are for
  std::deque<idle_link> idle_;
  timer expiry_timer_;
  bool expiring_ = false;

  std::shared_ptr<address_book> addresses_;
};

}  // namespace dripgate::app
