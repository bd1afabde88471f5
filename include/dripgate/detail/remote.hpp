// The second half of asking a gate: where claims go that it could not answer at once.
// Safe from any thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <system_error>
#include <utility>

#include <dripgate/gate.hpp>

namespace dripgate::detail {

/// Gets the claims as charged, and a decision for each. With an error, none of them admits. It runs
/// on the remote's thread, and must not block. It says whether its caller was still there: if not,
/// what was admitted is refunded.
using answer_handler =
    std::function<bool(std::error_code, std::span<const claim>, std::span<const decision>)>;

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

  /// Runs `start`, which sends a call, and waits until that has made `end` ready.
  virtual void block(const std::function<void()>& start, const std::future<void>& end) = 0;

  /// The least time that an answer has lately taken, on its gates' clock.
  virtual std::chrono::nanoseconds round_trip() const = 0;

  const std::shared_ptr<mixed_sets>& mixed() const { return mixed_; }

 private:
  std::shared_ptr<mixed_sets> mixed_;
};

/// Belongs to whoever waits for an answer, and must go before the gates do. Without it, local
/// claims are not taken, and places in flight are freed again. The handler is still called.
class ask_guard {
 public:
  ask_guard() = default;
  explicit ask_guard(std::shared_ptr<bool> is_answered) : is_answered_{std::move(is_answered)} {}

  /// The answer has reached its caller, who now holds the places.
  void note_answered() {
    if (is_answered_) *std::exchange(is_answered_, {}) = true;
  }

  explicit operator bool() const { return is_answered_ != nullptr; }

 private:
  std::shared_ptr<bool> is_answered_;
};

/// The one that decides a set that `ask_now` left undecided.
remote& remote_of(std::span<const claim> claims);

/// Asks for a set that `ask_now` left undecided, as `remote::send` does.
std::error_code ask_later(std::span<const claim> claims, intent purpose, answer_handler handler,
                          ask_guard& guard);

}  // namespace dripgate::detail
