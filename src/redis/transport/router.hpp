// Which server holds a key: a lone one, the primary that Sentinel names, or a node of a cluster.
// Use it only on its strand.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "redis/transport/layout.hpp"
#include "redis/transport/location.hpp"
#include "redis/transport/node.hpp"
#include "redis/transport/survey.hpp"

namespace dripgate::redis::detail {

class router : public std::enable_shared_from_this<router> {
 public:
  /// Throws std::invalid_argument if a certificate's file cannot be read.
  router(location place, const asio::any_io_executor& strand, std::chrono::nanoseconds timeout);

  layout current_layout() const { return layout_; }

  /// Calls `action` once the first look at the servers has ended, which may be at once.
  void when_surveyed(std::function<void()> action);

  /// Someone waits for that, so no server that is slow to connect may hold it up for long.
  void hurry();

  /// Null if no server is known for the route; `fault` then says why.
  std::shared_ptr<node> node_for(route to) const;
  const outcome& fault() const { return fault_; }

  /// The fault of a server that holds keys and is down, if there is one.
  std::optional<outcome> any_fault() const;

  /// The node that a MOVED or ASK reply names. MOVED also updates the map.
  std::shared_ptr<node> follow(std::string_view redirection, const node& from);

  /// What seemed to be one server has refused keys from several slots.
  void learn_of_hidden_shards();

  /// Asks again who holds what, unless that is under way.
  void refresh();

  void close();

 private:
  using node_list = std::vector<std::shared_ptr<node>>;

  std::shared_ptr<node> node_at(const node_address& address);
  void ask_next_of(node_list informants);
  void ask_sentinel(node_list informants);
  void ask_server(node_list informants, survey findings);
  void learn_slots(const redisReply& reply, const node& informant);
  void finish_refresh();

  location place_;
  node_settings data_settings_;
  node_list sentinels_;
  std::map<node_address, std::shared_ptr<node>> nodes_;
  node_list holders_;  // by slot; one entry outside a cluster
  layout layout_ = layout::unknown;

  outcome fault_;
  bool refreshing_ = false;
  bool surveyed_ = false;
  bool is_hurried_ = false;
  bool closed_ = false;
  std::vector<std::function<void()>> until_surveyed_;
};

}  // namespace dripgate::redis::detail
