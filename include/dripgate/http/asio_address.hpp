// From Asio's addresses to ours.
// Threads: safe from any thread.
#pragma once

#include <boost/asio/ip/address.hpp>

#include <dripgate/http/address.hpp>

namespace dripgate::http {

/// The same address.
inline address address_of(const boost::asio::ip::address& given) {
  namespace ip = boost::asio::ip;
  return address{(given.is_v4() ? ip::make_address_v6(ip::v4_mapped, given.to_v4()) : given.to_v6())
                     .to_bytes()};
}

}  // namespace dripgate::http
