// Tells those who would post to an execution context that it is about to be destroyed, so that a
// throttle or a store may outlive its callers' contexts. Safe from any thread.
#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <boost/asio/execution_context.hpp>

#include <dripgate/detail/cpp20.hpp>

namespace dripgate::detail {

class context_user {
 public:
  /// Afterwards it must not touch `ending` again.
  virtual void leave(boost::asio::execution_context& ending) = 0;

 protected:
  ~context_user() = default;
};

class context_watch final : public boost::asio::execution_context::service {
 public:
  static inline boost::asio::execution_context::id id;

  explicit context_watch(boost::asio::execution_context& watched) : service{watched} {}

  /// For those that came during the shutdown, as from the destructor of a handler.
  ~context_watch() override { context_watch::shutdown(); }

  void add(std::weak_ptr<context_user> user) {
    const std::lock_guard hold{mutex_};
    if (users_.size() == users_.capacity()) {
      std::erase_if(users_, [](const auto& each) { return each.expired(); });
      users_.reserve(2 * users_.size());
    }
    users_.push_back(std::move(user));
  }

 private:
  void shutdown() override {
    std::unique_lock hold{mutex_};
    const std::vector all = std::move(users_);
    hold.unlock();
    for (const auto& each : all) {
      if (const auto user = each.lock()) user->leave(context());
    }
  }

  std::mutex mutex_;
  std::vector<std::weak_ptr<context_user>> users_;
};

}  // namespace dripgate::detail
