#include <dripgate/policy/policy.hpp>

#include <stdexcept>

namespace dripgate::detail {

void validate_rate(std::uint64_t count, std::chrono::nanoseconds period) {
  if (count > max_count) throw std::invalid_argument{"the count must be from 0 to 10^12"};
  if (period < min_period || period > max_period) {
    throw std::invalid_argument{"the period must be from 1 microsecond to 366 days"};
  }
}

}  // namespace dripgate::detail
