// How a gate tells those who wait on it that a refusal may no longer hold. Safe from any thread.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include <dripgate/detail/keying.hpp>

namespace dripgate {
class gate;
}

namespace dripgate::detail {

class gate_watcher {
 public:
  /// With a key, that key was refunded or reset. Without one, the policy has changed.
  virtual void on_change(gate& changed, std::optional<key_digest> key) = 0;

 protected:
  ~gate_watcher() = default;
};

class watchers {
 public:
  explicit watchers(gate& watched) : watched_{&watched} {}
  watchers(const watchers&) = delete;
  watchers& operator=(const watchers&) = delete;
  ~watchers();

  /// For as long as `watcher` lives. To add it again changes nothing.
  void add(const std::weak_ptr<gate_watcher>& watcher);

  /// Call it with no lock held, since the watchers ask the gate at once.
  void wake(std::optional<key_digest> key = std::nullopt) {
    if (list* const all = list_.load()) wake(*all, key);
  }

 private:
  struct list;

  void wake(list& all, std::optional<key_digest> key);

  gate* watched_;
  std::atomic<list*> list_{nullptr};  // owned; most gates never need one
};

}  // namespace dripgate::detail
