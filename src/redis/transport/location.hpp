// Where a store is and how to log in, as its URL says.
#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

#include <dripgate/detail/tls_files.hpp>

namespace dripgate::redis::detail {

/// A host and a port or, with no port, the path of a Unix socket.
struct node_address {
  std::string host;
  std::string port;

  /// Reads HOST:PORT as a redirection or a URL has it.
  static node_address parse(std::string_view text);
  std::string to_string() const { return port.empty() ? host : host + ':' + port; }

  auto operator<=>(const node_address&) const = default;
};

struct login {
  std::string user;
  std::string password;
  std::string database;
};

struct location {
  /// Throws std::invalid_argument, with a message that never repeats the URL.
  static location parse(std::string_view url);

  std::vector<node_address> seeds;
  login for_data;

  /// If set, the seeds are Sentinels that know the primary by this name.
  std::string sentinel_name;
  login for_sentinel;

  bool tls = false;
  tls_files files;

  /// The user's word for it, where the server does not say.
  bool has_no_shards = false;

  std::string shown;
};

}  // namespace dripgate::redis::detail
