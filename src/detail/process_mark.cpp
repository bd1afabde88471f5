#include <dripgate/detail/process_mark.hpp>

#include <pthread.h>

#include <atomic>

namespace dripgate::detail {

std::uint64_t forks_so_far() noexcept {
  static constinit std::atomic<std::uint64_t> forks{0};
  [[maybe_unused]] static const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks.load(std::memory_order_relaxed);
}

}  // namespace dripgate::detail
