#include "router.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include <boost/crc.hpp>

#include <dripgate/error.hpp>

#include "script.hpp"

namespace dripgate::redis::detail {
namespace {

constexpr std::size_t slot_count = 16'384;

std::shared_ptr<asio::ssl::context> tls_for(const location& place) try {
  if (!place.tls) return nullptr;
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_client);
  if (place.ca_file.empty()) {
    context->set_default_verify_paths();
  } else {
    context->load_verify_file(place.ca_file);
  }
  if (!place.certificate_file.empty()) {
    context->use_certificate_chain_file(place.certificate_file);
    context->use_private_key_file(place.key_file.empty() ? place.certificate_file : place.key_file,
                                  asio::ssl::context::pem);
  }
  return context;
} catch (const boost::system::system_error& fault) {
  throw std::invalid_argument{std::string{"bad store URL: cannot read its ca, cert or key file: "} +
                              fault.what()};
}

std::vector<std::string> greeting_for(const login& who) {
  std::vector<std::string> commands;
  if (!who.user.empty()) {
    commands.push_back(command({"AUTH", who.user, who.password}));
  } else if (!who.password.empty()) {
    commands.push_back(command({"AUTH", who.password}));
  }
  if (!who.database.empty() && who.database != "0")
    commands.push_back(command({"SELECT", who.database}));
  return commands;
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
      data_settings_{strand, tls_for(place_), timeout, greeting_for(place_.for_data),
                     !place_.sentinel_name.empty()},
      fault_{.error = errc::store_timed_out, .reason = "no reply in time"} {
  data_settings_.greeting.push_back(batch{}.to_command(true));  // loads the script, and tries it
  if (place_.sentinel_name.empty()) return;
  const node_settings settings{strand, data_settings_.tls, timeout,
                               greeting_for(place_.for_sentinel)};
  for (const node_address& seed : place_.seeds)
    sentinels_.push_back(std::make_shared<node>(seed, settings));
}

std::uint16_t router::slot_of(std::string_view key) const {
  if (!is_cluster_) return 0;
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1)
    key = key.substr(open + 1, close - open - 1);
  return static_cast<std::uint16_t>(
      boost::crc<16, 0x1021, 0, 0, false, false>(key.data(), key.size()) % slot_count);
}

void router::when_settled(std::function<void()> action) {
  if (settled_) return action();
  until_settled_.push_back(std::move(action));
  refresh();
}

std::shared_ptr<node> router::node_for(std::uint16_t slot) const {
  return slot < holders_.size() ? holders_[slot] : nullptr;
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
    if (slot < holders_.size()) holders_[slot] = target;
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

void router::refresh() {
  const bool is_lone_server = sentinels_.empty() && !is_cluster_ && !holders_.empty();
  if (refreshing_ || closed_ || is_lone_server) return;
  refreshing_ = true;
  std::vector informants = sentinels_;
  if (sentinels_.empty()) {
    if (holders_.empty() || any_fault()) {
      for (const node_address& seed : place_.seeds) node_at(seed);
    }
    for (const auto& [address, each] : nodes_) informants.push_back(each);
  }
  // `ask` takes from the back, so those that are down come last.
  std::ranges::partition(informants, [](const auto& each) { return each->fault().has_value(); });
  ask(std::move(informants));
}

void router::ask(std::vector<std::shared_ptr<node>> informants) {
  if (informants.empty() || closed_) return finish_refresh();
  const std::shared_ptr informant = informants.back();
  informants.pop_back();
  const std::string question =
      sentinels_.empty() ? command({"CLUSTER", "SLOTS"})
                         : command({"SENTINEL", "get-master-addr-by-name", place_.sentinel_name});
  const auto on_answer = [self = shared_from_this(), informant, informants](const outcome& answer) {
    if (self->learn(answer, *informant)) return self->finish_refresh();
    self->ask(informants);
  };
  informant->when_settled(
      [informant, question, on_answer] { informant->send(question, on_answer); });
}

bool router::learn(const outcome& answer, const node& informant) {
  if (!answer.reply) {
    fault_ = answer;
    return false;
  }
  const auto parts = elements_of(*answer.reply);
  if (sentinels_.empty() && !parts.empty()) {
    learn_slots(*answer.reply, informant);
  } else if (sentinels_.empty() && !is_cluster_ &&
             (answer.is_error_reply("ERR") || answer.is_error_reply("NOPERM"))) {
    holders_ = {node_at(informant.address())};
  } else if (parts.size() == 2) {
    holders_ = {node_at({std::string{text_of(*parts[0])}, std::string{text_of(*parts[1])}})};
  } else {
    fault_ = {.error = answer.is_error_reply("NOAUTH") ? errc::store_login_rejected
                                                       : errc::store_unreachable,
              .reason = informant.address().to_string() + " names no primary " +
                        std::string{text_of(*answer.reply)}};
    return false;
  }
  return true;
}

/// Each element is a first slot, a last slot, and the primary's host and port.
void router::learn_slots(const redisReply& reply, const node& informant) {
  is_cluster_ = true;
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
  settled_ = true;
  if (!holders_.empty()) {
    // A server that holds nothing and is down would be retried for ever.
    std::erase_if(nodes_, [this](const auto& entry) {
      const bool gone = entry.second->fault() && std::ranges::count(holders_, entry.second) == 0;
      if (gone) entry.second->close();
      return gone;
    });
  }
  for (const auto& action : std::exchange(until_settled_, {})) action();
}

void router::suspect() {
  // Copies, since a node that settles may change the map.
  for (const auto& [address, each] : std::map{nodes_}) each->suspect();
  for (const auto& each : sentinels_) each->suspect();
}

void router::close() {
  closed_ = true;
  for (const auto& [address, each] : std::map{nodes_}) each->close();
  for (const auto& each : sentinels_) each->close();
}

}  // namespace dripgate::redis::detail
