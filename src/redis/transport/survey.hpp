// Finds out what stands behind an address: which question to ask next, and what the answers mean.
// A state machine with no I/O.
#pragma once

#include <string>

#include "redis/transport/layout.hpp"
#include "redis/transport/reply.hpp"

namespace dripgate::redis::detail {

class survey {
 public:
  std::string question() const;

  /// Takes the answer to `question()`, and says whether there is a further one to ask.
  bool hear(const outcome& answer);

  /// Unknown if the survey failed. For a cluster, the last answer is its table of slots.
  layout result() const { return result_; }
  const outcome& fault() const { return fault_; }

 private:
  bool hear_about_slots(const outcome& answer);
  void hear_about_mode(const outcome& answer);

  bool asks_for_mode_ = false;
  int hang_ups_ = 0;
  layout result_ = layout::unknown;
  outcome fault_;
};

}  // namespace dripgate::redis::detail
