// What a `tls_client` is made from.
#pragma once

#include <string>

namespace dripgate {

/// Paths of PEM files. Each may be empty.
struct tls_files {
  std::string authorities;  // in place of the system's
  std::string
      server_certificate;   // the only one to accept, whoever signed it and for whatever name
  std::string certificate;  // the client's own
  std::string key;          // if it is not in the same file
};

}  // namespace dripgate
