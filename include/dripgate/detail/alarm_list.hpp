// The timers of a manual clock. Safe from any thread.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include <dripgate/clock.hpp>

namespace dripgate::detail {

class alarm_list {
 public:
  struct alarm {
    instant due;
    std::function<void()> ring;
  };

  /// Each owner has one alarm; setting it again replaces it.
  void set(const void* owner, alarm next) {
    const std::lock_guard hold{mutex_};
    alarms_.insert_or_assign(owner, std::move(next));
  }

  void cancel(const void* owner) {
    const std::lock_guard hold{mutex_};
    alarms_.erase(owner);
  }

  std::optional<alarm> take_earliest(instant due_by);

 private:
  std::mutex mutex_;
  std::map<const void*, alarm> alarms_;
};

}  // namespace dripgate::detail
