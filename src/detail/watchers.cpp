#include <dripgate/detail/watchers.hpp>

#include <algorithm>
#include <mutex>
#include <set>

#include <dripgate/detail/scratch.hpp>

namespace dripgate::detail {

struct watchers::list {
  std::mutex mutex;
  std::set<std::weak_ptr<gate_watcher>, std::owner_less<>> members;
  std::size_t size_after_pruning = 0;
};

watchers::~watchers() { delete list_.load(); }

void watchers::add(const std::weak_ptr<gate_watcher>& watcher) {
  list* all = list_.load();
  if (all == nullptr) {
    auto fresh = std::make_unique<list>();
    if (list_.compare_exchange_strong(all, fresh.get())) all = fresh.release();
  }
  const std::lock_guard hold{all->mutex};
  if (all->members.insert(watcher).second && all->members.size() > 2 * all->size_after_pruning) {
    std::erase_if(all->members, [](const auto& each) { return each.expired(); });
    all->size_after_pruning = all->members.size();
  }
}

void watchers::wake(list& all, std::optional<key_digest> key) {
  std::unique_lock hold{all.mutex};
  scratch<std::weak_ptr<gate_watcher>> members{all.members.size()};
  std::ranges::copy(all.members, members.get().begin());
  hold.unlock();
  for (const auto& each : members.get()) {
    if (const auto alive = each.lock()) alive->on_change(*watched_, key);
  }
}

}  // namespace dripgate::detail
