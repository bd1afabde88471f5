#include "serve/upstream_pool.hpp"

namespace dripgate::app {
namespace {

constexpr std::size_t most_idle = 4096;

}  // namespace

/// A reload may have changed the upstream, so it empties the pool; older requests go without.
bool upstream_pool::serves(const site& target) {
  if (target.version() > version_) {
    version_ = target.version();
    idle_.clear();
    addresses_.reset();
  }
  return target.version() == version_;
}

std::shared_ptr<channel> upstream_pool::take(const site& target) {
  while (serves(target) && !idle_.empty()) {
    std::shared_ptr link = std::move(idle_.back().link);
    idle_.pop_back();
    // Whatever came while it was idle, a close or stray bytes, must not reach the next client.
    if (link->is_quiet()) return link;
  }
  return nullptr;
}

task<std::pair<error_code, std::shared_ptr<channel>>> upstream_pool::connect(const site& target) {
  const upstream_settings& upstream = target.upstream();
  const executor where = expiry_timer_.get_executor();
  const bool is_current = serves(target);
  const std::shared_ptr book =
      is_current && addresses_ ? addresses_ : std::make_shared<address_book>(where, upstream);
  if (is_current) addresses_ = book;
  auto [error, endpoints] = co_await book->get(target.config().timeouts.connect);
  for (const tcp::endpoint& endpoint : endpoints) {
    auto link = std::make_shared<channel>(tcp_socket{where});
    link->expire_at(link->now() + target.config().timeouts.connect);
    error = co_await link->connect(endpoint);
    if (!error && upstream.tls)
      error = co_await link->start_tls(*target.upstream_tls(), upstream.host);
    if (!error) co_return std::pair{error, link};
  }
  co_return std::pair{error, nullptr};
}

void upstream_pool::give_back(std::shared_ptr<channel> link, const site& target) {
  if (!serves(target) || idle_.size() == most_idle) return;
  const instant expires = link->now() + target.config().timeouts.pooled;
  idle_.push_back({std::move(link), expires});
  if (!expiring_) expire();
}

void upstream_pool::expire() {
  const instant now = default_clock::now();
  while (!idle_.empty() && idle_.front().expires <= now) idle_.pop_front();
  expiring_ = !idle_.empty();
  if (!expiring_) return;
  expiry_timer_.expires_after(idle_.front().expires - now);
  expiry_timer_.async_wait([this](error_code error) {
    if (!error) expire();
  });
}

}  // namespace dripgate::app
