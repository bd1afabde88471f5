// A value that one thread replaces now and then, and that many read for each request.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

namespace dripgate::app {

template <class Value>
class published {
 public:
  using pointer = std::shared_ptr<const Value>;

  explicit published(pointer first) : current_{std::move(first)}, address_{current_.get()} {}

  pointer get() const {
    const std::lock_guard hold{mutex_};
    return current_;
  }

  /// Writes nothing, so readers share no cache line. Since `copy` is alive, its address is its own.
  bool is_current(const pointer& copy) const { return address_.load() == copy.get(); }

  void replace(pointer next) noexcept {
    const std::lock_guard hold{mutex_};
    current_.swap(next);
    address_ = current_.get();
  }

 private:
  mutable std::mutex mutex_;
  pointer current_;
  std::atomic<const Value*> address_;
};

}  // namespace dripgate::app
