// Takes the waiters of an execution context out of every queue before that context is destroyed,
// so a throttle may outlive its callers' contexts. Safe from any thread.
#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <boost/asio/execution_context.hpp>

#include "scheduler.hpp"

namespace dripgate::detail {

class context_watch final : public boost::asio::execution_context::service {
 public:
  static inline boost::asio::execution_context::id id;

  explicit context_watch(boost::asio::execution_context& watched) : service{watched} {}

  void add(std::weak_ptr<scheduler> queue) {
    const std::lock_guard hold{mutex_};
    if (queues_.size() == queues_.capacity()) {
      std::erase_if(queues_, [](const auto& each) { return each.expired(); });
      queues_.reserve(2 * queues_.size());
    }
    queues_.push_back(std::move(queue));
  }

 private:
  void shutdown() override {
    std::unique_lock hold{mutex_};
    const std::vector all = std::move(queues_);
    hold.unlock();
    for (const auto& each : all) {
      if (const auto queue = each.lock()) queue->cancel_all_on(context());
    }
  }

  std::mutex mutex_;
  std::vector<std::weak_ptr<scheduler>> queues_;
};

}  // namespace dripgate::detail
