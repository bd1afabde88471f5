// Sets with both local and remote claims. The local ones are looked at first and taken last, so
// that calls which the remote refuses use up no local limit. Safe from any thread.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include <dripgate/detail/process_mark.hpp>
#include <dripgate/detail/remote.hpp>

namespace dripgate::detail {

/// Say that one unit is left locally, and a thousand calls come at once. If all went to the remote,
/// 999 would be charged there and refunded, and a bucket's refund is never whole. So a set goes
/// only if it fits beside those on their way. If not, it waits for their answers, once.
class mixed_sets : public std::enable_shared_from_this<mixed_sets> {
 public:
  std::error_code ask(std::span<const claim> claims, intent purpose, answer_handler handler,
                      ask_guard& guard);

 private:
  struct set {
    std::vector<claim> claims;
    std::vector<decision> answers;
    std::vector<claim> pledged;  // the local ones, known without asking gates that may be gone
    intent purpose = intent::peek;
    answer_handler handler;
    std::error_code error;
    bool is_charged = false;
    bool is_answered = false;  // set by the guard's owner
    bool is_abandoned = false;
    bool has_waited = false;
  };
  using set_ptr = std::shared_ptr<set>;

  /// The sets that mean to take from one key of a local gate.
  struct pledges {
    std::uint64_t cost = 0;
    std::uint64_t sent = 0;
    std::uint64_t answered = 0;
    std::deque<std::pair<std::uint64_t, set_ptr>> waiting;  // each until so many are answered
  };
  using local_key = std::tuple<const gate*, std::uint64_t, std::uint64_t>;

  static local_key key_of(const claim& local);
  static void conclude(set& answered);

  void abandon(set& asked);
  bool start(const set_ptr& asked);
  pledges* crowded_key(set& asked);
  bool on_answer(const set_ptr& asked, std::error_code error, std::span<const claim> charged,
                 std::span<const decision> answers);
  std::vector<set_ptr> withdraw_pledges(const set& answered);

  process_mark made_in_;
  std::mutex mutex_;
  std::map<local_key, pledges> pledges_;
};

}  // namespace dripgate::detail
