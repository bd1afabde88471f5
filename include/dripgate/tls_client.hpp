// Whom a TLS client trusts, for the store's connections and the gateway's. Whatever includes this
// links OpenSSL.
#pragma once

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <boost/asio/ip/address.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <boost/asio/ssl/stream.hpp>

#include <dripgate/detail/cpp20.hpp>
#include <dripgate/detail/tls_files.hpp>

namespace dripgate {

// For the library's own parts:

/// Safe from any thread.
class tls_client {
 public:
  /// Throws std::invalid_argument, naming the file that cannot be read.
  explicit tls_client(const tls_files& files) {
    boost::system::error_code error;
    const auto check = [&](const std::string& path, const char* holding) {
      if (error) throw std::invalid_argument{path + " is not a readable PEM file of " + holding};
    };
    if (files.authorities.empty()) {
      context_.set_default_verify_paths();
    } else {
      context_.load_verify_file(files.authorities, error);
      check(files.authorities, "certificates");
    }
    if (!files.server_certificate.empty()) {
      pinned_ = std::make_unique<ssl_context>(ssl_context::tls_client);
      pinned_->use_certificate_chain_file(files.server_certificate, error);
      check(files.server_certificate, "a certificate");
    }
    if (!files.certificate.empty()) {
      context_.use_certificate_chain_file(files.certificate, error);
      check(files.certificate, "a certificate");
      const std::string& key = files.key.empty() ? files.certificate : files.key;
      context_.use_private_key_file(key, ssl_context::pem, error);
      check(key, "that certificate's key");
    }
  }

  /// A stream whose handshake fails unless the server proves to be one of `names`, which are host
  /// names or addresses. This client and the socket must outlive it.
  template <class Socket>
  auto stream_over(Socket& socket, const std::vector<std::string>& names) {
    auto stream = std::make_unique<boost::asio::ssl::stream<Socket&>>(socket, context_);
    stream->set_verify_mode(boost::asio::ssl::verify_peer);
    stream->set_verify_callback([this, names](bool is_vouched_for, verify_context& chain) {
      return accepts(names, is_vouched_for, chain);
    });
    if (const auto name = std::ranges::find_if(names, is_host_name); name != names.end()) {
      SSL_set_tlsext_host_name(stream->native_handle(), name->c_str());
    }
    return stream;
  }

 private:
  using ssl_context = boost::asio::ssl::context;
  using verify_context = boost::asio::ssl::verify_context;

  static bool is_host_name(const std::string& text) {
    boost::system::error_code not_an_address;
    boost::asio::ip::make_address(text, not_an_address);
    return not_an_address.failed();
  }

  bool accepts(const std::vector<std::string>& names, bool is_vouched_for,
               verify_context& chain) const {
    if (pinned_) {
      return X509_cmp(X509_STORE_CTX_get0_cert(chain.native_handle()),
                      SSL_CTX_get0_certificate(pinned_->native_handle())) == 0;
    }
    return std::ranges::any_of(names, [&](const std::string& name) {
      return boost::asio::ssl::host_name_verification{name}(is_vouched_for, chain);
    });
  }

  ssl_context context_{ssl_context::tls_client};
  std::unique_ptr<ssl_context> pinned_;  // only holds the server's certificate
};

}  // namespace dripgate
