// The addresses of one upstream. It belongs to one thread, and must be owned by a `shared_ptr`.
#pragma once

#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "config/settings.hpp"
#include "net/asio.hpp"

namespace dripgate::app {

/// One look-up runs at a time, and the old addresses serve until it succeeds. So a slow or failing
/// resolver holds up only the first requests, and those only for their timeout.
class address_book : public std::enable_shared_from_this<address_book> {
 public:
  address_book(const executor& where, upstream_settings upstream)
      : upstream_{std::move(upstream)}, resolver_{where} {}

  task<std::pair<error_code, std::vector<tcp::endpoint>>> get(nanoseconds timeout) {
    if (!looking_up_ && (endpoints_.empty() || default_clock::now() >= fresh_until_)) look_up();
    if (!endpoints_.empty()) co_return std::pair{error_code{}, endpoints_};
    timer wait{resolver_.get_executor(), timeout};
    const auto place = waiting_.insert(waiting_.end(), &wait);
    co_await wait.async_wait(as_result);
    waiting_.erase(place);
    const bool timed_out = looking_up_ && endpoints_.empty();
    co_return std::pair{timed_out ? error_code{asio::error::timed_out} : error_, endpoints_};
  }

 private:
  static constexpr nanoseconds lifetime = 5s;

  void look_up() {
    looking_up_ = true;
    resolver_.async_resolve(upstream_.host, upstream_.port,
                            [self = shared_from_this()](error_code error, const auto& found) {
                              self->looking_up_ = false;
                              self->error_ = error;
                              self->fresh_until_ = default_clock::now() + lifetime;
                              if (!error) self->endpoints_.assign(found.begin(), found.end());
                              for (timer* const each : self->waiting_) each->cancel();
                            });
  }

  upstream_settings upstream_;
  tcp::resolver::rebind_executor<executor>::other resolver_;
  std::vector<tcp::endpoint> endpoints_;
  error_code error_;
  instant fresh_until_;
  bool looking_up_ = false;
  std::list<timer*> waiting_;
};

}  // namespace dripgate::app
