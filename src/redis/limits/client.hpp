// The life of a call: a lease or the memory of refusals, then the dispatcher, then the store's
// answer or the fallback's. Safe from any thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <dripgate/detail/process_mark.hpp>
#include <dripgate/redis/store.hpp>

#include "redis/limits/call.hpp"
#include "redis/limits/clash_watch.hpp"
#include "redis/limits/dispatcher.hpp"
#include "redis/limits/fallback.hpp"
#include "redis/limits/leasing.hpp"
#include "redis/limits/refusal_memory.hpp"
#include "redis/limits/roll_call.hpp"

namespace dripgate::redis::detail {

/// Whose clock the script reads.
enum class script_time : std::uint8_t { stores, callers };

class client final : public dripgate::detail::remote, public std::enable_shared_from_this<client> {
 public:
  /// It lives until it has been closed and its calls have ended.
  static std::shared_ptr<client> make(std::shared_ptr<transport> link, store_options options,
                                      clock_ref clock, script_time time);
  client(std::shared_ptr<transport> link, store_options options, clock_ref clock, script_time time);

  clock_ref clock() const { return clock_; }
  std::uint64_t failures() const { return failures_; }
  std::uint64_t processes() const { return roll_call_->processes(); }
  std::error_code wait_until_tried();
  std::error_code status() const;
  bool can_decide() const;

  /// Until `remove_limit`, claims on `front` are claims on the limit that this makes.
  std::shared_ptr<shared_limit> add_limit(const gate& front, std::string_view name,
                                          const any_policy& policy, const limiter_options& options);
  void remove_limit(const gate& front);

  bool ask_now(const std::shared_ptr<shared_limit>& limit, claim& wanted, intent purpose,
               decision& answer);
  std::error_code send(std::span<const claim> claims, intent purpose,
                       dripgate::detail::answer_handler handler) override;
  void block(const std::function<void()>& start, const std::future<void>& end) override;
  std::chrono::nanoseconds round_trip() const override;
  void settle(const std::shared_ptr<shared_limit>& limit, claim charged, std::uint64_t actual);

  /// Returns an error, or else calls `handler` later.
  std::error_code reset(const std::shared_ptr<shared_limit>& limit, const claim& wiped,
                        dripgate::detail::answer_handler handler);

  void close();

  /// After `close`, waits for the calls in flight. That could block an executor of the user's.
  void drain();
  bool has_own_thread() const { return !options_.executor; }

 private:
  bool ask_without_lease(const shared_limit& limit, claim& wanted, intent purpose,
                         decision& answer);
  std::error_code submit(call_ptr wanted);
  void enqueue(call_ptr wanted);
  std::error_code reason_to_turn_away(const call& wanted) const;
  void send_settlement(const std::shared_ptr<shared_limit>& limit, const claim& charged,
                       std::uint64_t actual);
  void tell_places(const std::shared_ptr<shared_limit>& limit, key_digest key);
  void renew_places();
  void on_end(call& wanted, const outcome& result);
  void note_answer(const call& answered);
  bool try_again(call& refused);
  void hand_over(call& ended, std::error_code error);

  leasing::reach reach() const { return {processes(), round_trip()}; }
  void renew_lease(const std::shared_ptr<shared_limit>& limit, const claim& wanted);
  void return_to_leases(const call& unadmitted);
  void give_back_at(instant due, const std::shared_ptr<shared_limit>& limit, key_digest key);
  void give_back_all(const std::shared_ptr<shared_limit>& limit);

  void count_failure(const call& wanted, std::error_code error);
  void count_ended();
  void shut_down();

  dripgate::detail::process_mark made_in_;
  store_options options_;
  clock_ref clock_;
  std::shared_ptr<transport> link_;
  std::shared_ptr<roll_call> roll_call_;
  std::shared_ptr<clash_watch> clashes_;
  std::shared_ptr<dispatcher> dispatcher_;
  refusal_memory refusals_;
  leasing leasing_;
  fallback fallback_;
  std::atomic<std::uint64_t> failures_ = 0;

  std::mutex mutex_;
  std::condition_variable has_shut_down_;
  std::unordered_map<const gate*, std::shared_ptr<shared_limit>> limits_;
  std::size_t pending_ = 0;
  bool is_renewing_ = false;
  bool closed_ = false;
  bool shut_down_ = false;
};

}  // namespace dripgate::redis::detail
