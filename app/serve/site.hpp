// One version of the configuration, at work. A reload makes another; requests in flight keep
// theirs. Safe from any thread.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <dripgate/http/keys.hpp>

#include "config/settings.hpp"
#include "net/channel.hpp"
#include "serve/rule.hpp"

namespace dripgate::app {

class site : public std::enable_shared_from_this<site> {
 public:
  /// Takes over what was used under `previous`, which may be null. If it throws
  /// std::invalid_argument, `previous` is as it was.
  site(settings config, redis::store* store, const site* previous);
  site(const site&) = delete;
  site& operator=(const site&) = delete;
  ~site() = default;

  const settings& config() const { return config_; }
  const std::vector<rule>& rules() const { return rules_; }
  const http::by_address& addresses() const { return addresses_; }

  /// Rises with each reload.
  std::uint64_t version() const { return version_; }

  /// Visits, in the file's order, the rules whose path may cover `path`.
  template <class Visit>
  void for_each_candidate(const plain_path& path, const Visit& visit) const {
    if (path.is_doubtful()) {
      for (const rule& each : rules_) visit(each);
    } else {
      for (const rule* const each : candidates_for(path.text())) visit(*each);
    }
  }

  /// Only if there is one.
  const upstream_settings& upstream() const { return upstream_; }

  /// Null unless the upstream is https.
  const std::shared_ptr<tls_client>& upstream_tls() const { return upstream_tls_; }

 private:
  const rule* find(std::string_view name) const;

  const std::vector<const rule*>& candidates_for(std::string_view path) const;

  settings config_;
  std::uint64_t version_;
  upstream_settings upstream_;
  http::by_address addresses_;
  std::shared_ptr<tls_client> upstream_tls_;
  std::vector<rule> rules_;  // which point into `config_`

  std::unordered_map<std::string_view, const rule*> by_name_;

  // For each rule's path, and for the root: the rules at that path or above it.
  std::unordered_map<std::string_view, std::vector<const rule*>> by_path_{{"", {}}};
  std::size_t longest_path_ = 0;
};

}  // namespace dripgate::app
