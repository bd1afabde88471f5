// What one request costs.
// Threads: a plain value.
#pragma once

#include <span>
#include <string>
#include <system_error>
#include <vector>

#include <dripgate/http/verdict.hpp>
#include <dripgate/receipt.hpp>

namespace dripgate::http {

/// The limits that one request must pass, all or nothing. With none, it is exempt.
class charges {
 public:
  /// No limit, or one.
  charges() = default;
  charges(const claim& only, text_view name = default_name) { add(only, name); }

  /// Adds a limit. `name` stands for it in the headers.
  charges& add(const claim& wanted, text_view name);

  /// Removes them all.
  void clear() {
    claims_.clear();
    names_.clear();
  }

  /// Asks the limits, blocking if they are in a store, and adds their answer to `result`. That is
  /// 503 if the store fails.
  /// Throws std::invalid_argument like `try_acquire_all`.
  void decide(verdict& result);

  // For the library's own parts:

  std::span<claim> claims() { return claims_; }

  /// Adds the gates' answer to `result`. A failure to ask them is 503.
  void report(std::error_code error, receipt outcome, verdict& result) const;

 private:
  std::vector<claim> claims_;
  std::vector<std::string> names_;
};

/// Lets the request pass without asking any limit.
inline charges exempt() { return {}; }

}  // namespace dripgate::http
