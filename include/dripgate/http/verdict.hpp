// From decisions to a status and headers, after draft-ietf-httpapi-ratelimit-headers. It knows no
// framework; the adapters and `dripgate serve` all use it.
// Threads: a plain value.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <dripgate/arguments.hpp>
#include <dripgate/decision.hpp>

namespace dripgate::http {

/// What the headers call a limit that was given no name.
inline constexpr std::string_view default_name = "default";

/// What a limited handler does with a request. Reusing one saves its allocations. It holds the
/// request's places in flight until it, and any copy, is cleared or destroyed.
class verdict {
 public:
  /// Admits, with no headers.
  verdict() = default;

  /// From one limit's decision.
  explicit verdict(const decision& answer, text_view name = default_name) { add(answer, name); }

  /// Adds one limit's decision. The request is refused if any limit refused, for the longest wait.
  void add(const decision& answer, text_view name);

  /// Refuses for a reason other than a limit.
  void fail(unsigned status, text_view body);

  /// Admits again, with no headers.
  void clear();

  /// Whether the handler should run, and the status to send if not.
  explicit operator bool() const { return admitted(); }
  bool admitted() const { return status_ == 200; }
  unsigned status() const { return status_; }

  /// Plain text to send in place of the handler's response, unless admitted.
  std::string_view body() const { return body_; }

  /// Calls `set(name, value)`, with two string views, for each header to send.
  template <class Set>
  void for_each_header(const Set& set) const {
    using namespace std::string_view_literals;
    if (!state_.empty()) set("RateLimit"sv, std::string_view{state_});
    if (!policy_.empty()) set("RateLimit-Policy"sv, std::string_view{policy_});
    if (retry_after_ > 0 && !never_) {
      set("Retry-After"sv, std::string_view{std::to_string(retry_after_)});
    }
  }

  // For the library's own parts:

  void keep(std::shared_ptr<void> places) { places_.push_back(std::move(places)); }

 private:
  std::vector<std::shared_ptr<void>> places_;
  unsigned status_ = 200;
  std::string body_;
  std::string state_;
  std::string policy_;
  std::uint64_t retry_after_ = 0;
  bool never_ = false;
};

/// The bodies of a 429 and of a 503.
inline constexpr std::string_view too_many_requests = "too many requests, retry later";
inline constexpr std::string_view store_unavailable =
    "the rate limit cannot be checked, retry later";

}  // namespace dripgate::http
