// Decides a set of limits whose keys cannot share a command, as a process does with its own: it
// looks at each key, then charges each, and refunds if another call got in between. A state
// machine with no I/O.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "redis/limits/call.hpp"

namespace dripgate::redis::detail {

/// Its keys in Redis must be set.
bool has_several_keys(const call& wanted);

class split_call : public std::enable_shared_from_this<split_call> {
 public:
  /// Must see to it that each part, a call on one key, is answered and hears of its end.
  using sender = std::function<void(const std::vector<call_ptr>&)>;

  /// Fills in the answers of `whole`, and then calls `on_end`.
  static void run(call_ptr whole, sender send, reply_handler on_end);

  split_call(call_ptr whole, sender send, reply_handler on_end);

 private:
  call_ptr part_for(verb action, const std::vector<std::size_t>& claims) const;
  void ask_each_key(verb action);
  void on_all_answered(verb action);
  void refund_what_was_charged();

  call_ptr whole_;
  sender send_;
  reply_handler on_end_;

  std::vector<std::vector<std::size_t>> claims_by_key_;  // positions in the whole
  std::vector<call_ptr> parts_;                          // one for each key
  std::size_t unanswered_ = 0;
  outcome fault_;
};

}  // namespace dripgate::redis::detail
