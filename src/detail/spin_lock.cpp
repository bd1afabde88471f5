#include <dripgate/detail/spin_lock.hpp>

#include <chrono>
#include <thread>

#include <dripgate/detail/cpu.hpp>

namespace dripgate::detail {

void spin_lock::wait_and_lock() {
  constexpr int most_pauses = 256;
  int pauses = 1;
  while (held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire)) {
    if (pauses <= most_pauses) {
      for (int i = 0; i < pauses; ++i) pause_briefly();
      pauses *= 2;
    } else {
      // The holder is growing a table or has lost its core. Sleeping lets it run at any priority.
      std::this_thread::sleep_for(std::chrono::microseconds{20});
    }
  }
}

}  // namespace dripgate::detail
