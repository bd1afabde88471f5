// A waiter that is work for the throttle's pool of threads.
#pragma once

#include <exception>
#include <memory>

#include <dripgate/detail/throttle/waiter.hpp>

namespace dripgate::detail {

/// Owns itself until it is finished, and then belongs to the throttle.
class job : public waiter {
 public:
  job() { needs_thread = true; }

  /// Exactly one of these gives the outcome; an exception from `run` is passed to `fail`.
  virtual void run() = 0;
  virtual void fail(const std::exception_ptr& fault) = 0;

  void finish(scheduler& owner, std::error_code error, std::span<const decision> answers) final;

 protected:
  /// Before the outcome is given, so that whoever waits for it finds them free.
  void free_places() { places_.reset(); }

 private:
  std::unique_ptr<receipt> places_;
};

}  // namespace dripgate::detail
