#include <dripgate/redis/store.hpp>

#include <stdexcept>

#include "redis/limits/client.hpp"
#include "redis/transport/network.hpp"

namespace dripgate::redis {

using namespace std::chrono_literals;

store::store(text_view url, store_options options, clock_ref clock) {
  if (options.timeout <= 0ns || options.timeout > 1h) {
    throw std::invalid_argument{"the store's timeout must be above zero and at most an hour"};
  }
  detail::location place = detail::location::parse(url);
  location_ = place.shown;
  auto link = detail::make_network(std::move(place), options.executor, options.timeout);
  using detail::script_time;
  client_ = detail::client::make(std::move(link), std::move(options), clock,
                                 clock.manual() ? script_time::callers : script_time::stores);
}

store::~store() {
  client_->close();
  if (client_->has_own_thread()) client_->drain();
}

void store::close_and_wait() {
  client_->close();
  client_->drain();
}

std::error_code store::wait_until_tried() { return client_->wait_until_tried(); }
std::error_code store::status() const { return client_->status(); }
bool store::can_decide() const { return client_->can_decide(); }
void store::close() { client_->close(); }
std::string store::location_of(text_view url) { return detail::location::parse(url).shown; }
std::uint64_t store::failures() const { return client_->failures(); }
std::uint64_t store::processes() const { return client_->processes(); }

}  // namespace dripgate::redis
