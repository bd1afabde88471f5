// Which server holds a key: a lone one, the primary that Sentinel names, or a node of a cluster.
// Use it only on its strand.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "location.hpp"
#include "node.hpp"

namespace dripgate::redis::detail {

class router : public std::enable_shared_from_this<router> {
 public:
  /// Throws std::invalid_argument if a certificate's file cannot be read.
  router(location place, const asio::any_io_executor& strand, std::chrono::nanoseconds timeout);

  const location& place() const { return place_; }
  bool is_cluster() const { return is_cluster_; }

  /// Zero, outside a cluster.
  std::uint16_t slot_of(std::string_view key) const;

  /// Calls `action` once the first look at the servers has ended, which may be at once.
  void when_settled(std::function<void()> action);

  /// Null if no server is known for the slot; `fault` then says why.
  std::shared_ptr<node> node_for(std::uint16_t slot) const;
  const outcome& fault() const { return fault_; }

  /// The fault of a server that holds keys and is down, if there is one.
  std::optional<outcome> any_fault() const;

  /// The node that a MOVED or ASK reply names. MOVED also updates the map.
  std::shared_ptr<node> follow(std::string_view redirection, const node& from);

  /// Asks again who holds what, unless that is under way.
  void refresh();

  /// Calls have waited out their deadline, so later ones should not wait for a connection.
  void suspect();

  void close();

 private:
  std::shared_ptr<node> node_at(const node_address& address);
  void ask(std::vector<std::shared_ptr<node>> informants);
  bool learn(const outcome& answer, const node& informant);
  void learn_slots(const redisReply& reply, const node& informant);
  void finish_refresh();

  location place_;
  node_settings data_settings_;
  std::vector<std::shared_ptr<node>> sentinels_;
  std::map<node_address, std::shared_ptr<node>> nodes_;
  std::vector<std::shared_ptr<node>> holders_;  // by slot; one entry outside a cluster
  bool is_cluster_ = false;

  outcome fault_;
  bool refreshing_ = false;
  bool settled_ = false;
  bool closed_ = false;
  std::vector<std::function<void()>> until_settled_;
};

}  // namespace dripgate::redis::detail
