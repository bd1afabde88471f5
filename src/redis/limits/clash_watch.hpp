// Notices when another process uses one of this one's names with another policy. That is usually
// two services that both kept the default prefix, and now share their counts without meaning to.
// Use it only on the transport's thread, except where noted.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "redis/limits/shared_limit.hpp"
#include "redis/transport/transport.hpp"

namespace dripgate::redis::detail {

class clash_watch : public std::enable_shared_from_this<clash_watch> {
 public:
  clash_watch(std::shared_ptr<transport> link, const store_options& options);

  /// From any thread.
  void add(const std::shared_ptr<shared_limit>& limit);

  /// Compares the next few names.
  void compare();

 private:
  /// By the name and the kind, which together make the states that two limiters share.
  using policies = std::map<std::string, std::string>;

  policies next_to_compare();
  void on_answer(const policies& own, const outcome& answer);

  std::shared_ptr<transport> link_;
  decltype(store_options::on_clash) on_clash_;
  std::string key_;
  std::string last_compared_;
  std::map<std::string, int> times_overwritten_;  // in a row

  std::mutex mutex_;
  std::multimap<std::string, std::weak_ptr<shared_limit>> by_name_;
};

}  // namespace dripgate::redis::detail
