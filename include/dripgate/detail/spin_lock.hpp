// A lock for sections of a few nanoseconds: releasing it is a plain store, unlike a mutex.
#pragma once

#include <atomic>

namespace dripgate::detail {

class spin_lock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait_and_lock();
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  void wait_and_lock();

  std::atomic<bool> held_{false};
};

}  // namespace dripgate::detail
