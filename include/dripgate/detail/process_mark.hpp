// Tells the child of a fork, which has none of its parent's threads, from the parent.
// Safe from any thread.
#pragma once

#include <cstdint>

namespace dripgate::detail {

/// How many forks lie between the program's start and this process. Cheaper than `getpid`.
std::uint64_t forks_so_far() noexcept;

class process_mark {
 public:
  bool is_inherited() const noexcept { return forks_ != forks_so_far(); }

 private:
  std::uint64_t forks_ = forks_so_far();
};

}  // namespace dripgate::detail
