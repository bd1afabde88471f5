// The second half of asking a gate: where claims go that it could not answer at once.
// Safe from any thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <system_error>

#include <dripgate/gate.hpp>

namespace dripgate::detail {

/// Gets the claims as charged, and a decision for each. With an error, none of them admits. It runs
/// on the remote's thread, and must not block.
using answer_handler =
    std::function<void(std::error_code, std::span<const claim>, std::span<const decision>)>;

class mixed_sets;

/// Decides whole sets of its gates' claims, all or nothing.
class remote {
 public:
  static constexpr std::size_t most_claims = 100;

  remote();
  remote(const remote&) = delete;
  remote& operator=(const remote&) = delete;
  virtual ~remote() = default;

  /// Returns an error, or else calls `handler` once. That is never inside this call, so the caller
  /// may hold a lock that the handler takes. Afterwards it does not touch the gates.
  virtual std::error_code send(std::span<const claim> claims, intent purpose,
                               answer_handler handler) = 0;

  /// The least time that an answer has lately taken, on its gates' clock.
  virtual std::chrono::nanoseconds round_trip() const = 0;

  const std::shared_ptr<mixed_sets>& mixed() const { return mixed_; }

 private:
  std::shared_ptr<mixed_sets> mixed_;
};

/// The local claims of a set are taken only after the remote has answered. Destroying this gives
/// that up, so that their gates are not touched again. The handler is still called.
using ask_guard = std::shared_ptr<void>;

/// Asks for a set that `ask_now` left undecided, as `remote::send` does.
std::error_code ask_later(std::span<const claim> claims, intent purpose, answer_handler handler,
                          ask_guard& guard);

}  // namespace dripgate::detail
