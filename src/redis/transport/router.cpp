#include "redis/transport/router.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include <dripgate/error.hpp>

namespace dripgate::redis::detail {
namespace {

std::shared_ptr<tls_client> tls_for(const location& place) try {
  return place.tls ? std::make_shared<tls_client>(place.files) : nullptr;
} catch (const std::invalid_argument& fault) {
  throw std::invalid_argument{std::string{"bad store URL: "} + fault.what()};
}

/// A node that does not know its own address leaves it out; it is then the informant's.
node_address or_same_host(node_address address, const node& informant) {
  if (address.host.empty() || address.host == "?") address.host = informant.address().host;
  return address;
}

}  // namespace

router::router(location place, const asio::any_io_executor& strand,
               std::chrono::nanoseconds timeout)
    : place_{std::move(place)},
      data_settings_{{strand, tls_for(place_), place_.seeds.front().host},
                     timeout,
                     place_.for_data,
                     !place_.sentinel_name.empty()} {
  if (place_.sentinel_name.empty()) return;
  const node_settings settings{data_settings_.link, timeout, place_.for_sentinel};
  for (const node_address& seed : place_.seeds) {
    sentinels_.push_back(std::make_shared<node>(seed, settings));
  }
}

void router::when_surveyed(std::function<void()> action) {
  if (surveyed_) return action();
  until_surveyed_.push_back(std::move(action));
  refresh();
}

void router::hurry() {
  is_hurried_ = !surveyed_;
  if (!is_hurried_) return;
  for (const auto& [address, each] : nodes_) each->hurry();
  for (const auto& each : sentinels_) each->hurry();
}

std::shared_ptr<node> router::node_for(route to) const {
  if (holders_.empty()) return nullptr;
  return layout_ == layout::cluster ? holders_.at(to) : holders_.front();
}

std::optional<outcome> router::any_fault() const {
  for (const auto& [address, each] : nodes_) {
    if (each->fault() && std::ranges::count(holders_, each) > 0) return each->fault();
  }
  return std::nullopt;
}

std::shared_ptr<node> router::follow(std::string_view redirection, const node& from) {
  std::shared_ptr target = node_at(
      or_same_host(node_address::parse(redirection.substr(redirection.rfind(' ') + 1)), from));
  constexpr std::string_view moved = "MOVED ";
  if (redirection.starts_with(moved)) {
    std::size_t slot = slot_count;
    std::from_chars(redirection.begin() + moved.size(), redirection.end(), slot);
    if (layout_ == layout::cluster && slot < slot_count) holders_[slot] = target;
    refresh();  // slots seldom move alone
  }
  return target;
}

std::shared_ptr<node> router::node_at(const node_address& address) {
  std::shared_ptr<node>& known = nodes_[address];
  if (!known) known = std::make_shared<node>(address, data_settings_);
  if (closed_) known->close();
  return known;
}

void router::learn_of_hidden_shards() {
  if (layout_ == layout::one_server) layout_ = layout::hidden_shards;
}

void router::refresh() {
  const bool has_one_address = sentinels_.empty() && holders_.size() == 1;
  if (refreshing_ || closed_ || has_one_address) return;
  refreshing_ = true;
  node_list informants = sentinels_;
  if (sentinels_.empty()) {
    if (holders_.empty() || any_fault()) {
      for (const node_address& seed : place_.seeds) node_at(seed);
    }
    for (const auto& [address, each] : nodes_) informants.push_back(each);
  }
  // They are asked from the back, so those that are down come last.
  std::ranges::partition(informants, [](const auto& each) { return each->fault().has_value(); });
  ask_next_of(std::move(informants));
}

void router::ask_next_of(node_list informants) {
  if (informants.empty() || closed_) return finish_refresh();
  if (sentinels_.empty()) {
    ask_server(std::move(informants), {});
  } else {
    ask_sentinel(std::move(informants));
  }
  if (is_hurried_) hurry();
}

void router::ask_sentinel(node_list informants) {
  const std::shared_ptr sentinel = informants.back();
  informants.pop_back();
  const auto on_answer = [self = shared_from_this(), sentinel, informants](const outcome& answer) {
    if (!answer.reply) {
      self->fault_ = answer;
    } else if (const auto parts = elements_of(*answer.reply); parts.size() == 2) {
      const node_address primary{std::string{text_of(*parts[0])}, std::string{text_of(*parts[1])}};
      self->holders_ = {self->node_at(primary)};
      self->layout_ = layout::one_server;
      return self->finish_refresh();
    } else {
      self->fault_ = {.error = errc::store_unreachable,
                      .reason = sentinel->address().to_string() + " names no primary " +
                                std::string{text_of(*answer.reply)}};
    }
    self->ask_next_of(informants);
  };
  sentinel->send(command({"SENTINEL", "get-master-addr-by-name", place_.sentinel_name}), on_answer);
}

void router::ask_server(node_list informants, survey findings) {
  const std::shared_ptr server = informants.back();
  std::string question = findings.question();
  server->send(
      std::move(question), [self = shared_from_this(), server, informants = std::move(informants),
                            findings](const outcome& answer) mutable {
        if (findings.hear(answer)) return self->ask_server(std::move(informants), findings);
        if (findings.result() == layout::cluster) {
          self->learn_slots(*answer.reply, *server);
        } else if (findings.result() != layout::unknown && self->layout_ == layout::unknown) {
          self->holders_ = {server};
          self->layout_ = self->place_.has_no_shards ? layout::one_server : findings.result();
        } else {
          if (findings.fault().error) self->fault_ = findings.fault();
          informants.pop_back();
          return self->ask_next_of(std::move(informants));
        }
        self->finish_refresh();
      });
}

/// Each element is a first slot, a last slot, and the primary's host and port.
void router::learn_slots(const redisReply& reply, const node& informant) {
  layout_ = layout::cluster;
  holders_.assign(slot_count, nullptr);
  fault_ = {.error = errc::store_unreachable, .reason = "no node of the cluster serves this slot"};
  for (const redisReply* const element : elements_of(reply)) {
    const auto range = elements_of(*element);
    if (range.size() < 3 || elements_of(*range[2]).size() < 2) continue;
    const auto primary = elements_of(*range[2]);
    const std::shared_ptr holder = node_at(or_same_host(
        {std::string{text_of(*primary[0])}, std::to_string(primary[1]->integer)}, informant));
    const auto last = std::min(static_cast<std::size_t>(range[1]->integer), slot_count - 1);
    for (auto slot = static_cast<std::size_t>(range[0]->integer); slot <= last; ++slot) {
      holders_[slot] = holder;
    }
  }
}

void router::finish_refresh() {
  refreshing_ = false;
  surveyed_ = true;
  if (!holders_.empty()) {
    // A server that holds nothing and is down would be retried for ever.
    std::erase_if(nodes_, [this](const auto& entry) {
      const bool gone = entry.second->fault() && std::ranges::count(holders_, entry.second) == 0;
      if (gone) entry.second->close();
      return gone;
    });
  }
  for (const auto& action : std::exchange(until_surveyed_, {})) action();
}

void router::close() {
  closed_ = true;
  // A copy, since the commands that fail may change the map.
  for (const auto& [address, each] : std::map{nodes_}) each->close();
  for (const auto& each : sentinels_) each->close();
}

}  // namespace dripgate::redis::detail
