#include <dripgate/detail/cpu.hpp>

namespace dripgate::detail {

bool is_tuned_for_cpu() noexcept {
#ifdef DRIPGATE_PORTABLE
  return false;
#else
  return counter_name != nullptr;
#endif
}

}  // namespace dripgate::detail
