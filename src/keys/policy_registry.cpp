#include <dripgate/detail/policy_registry.hpp>

#include <bitset>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include <dripgate/detail/key_hasher.hpp>

namespace dripgate::detail {

struct policy_registry::index {
  /// Under a secret, since a server's clients may choose the policies.
  struct hash {
    std::size_t operator()(const packed_policy& policy) const {
      return hasher(std::string_view{reinterpret_cast<const char*>(&policy), sizeof policy});
    }
    key_hasher hasher;
  };

  std::unordered_map<packed_policy, policy_id, hash> by_policy;
  std::bitset<ids> is_taken{1};  // the first stands for the limiter's own
  std::bitset<ids> is_kept;
  policy_id first_free = 1;
};

policy_registry::policy_registry() = default;
policy_registry::~policy_registry() = default;

std::optional<policy_id> policy_registry::id_of(const packed_policy& policy) {
  const std::lock_guard hold{lock_};
  if (!index_) index_ = std::make_unique<index>();
  auto known = index_->by_policy.find(policy);
  if (known == index_->by_policy.end()) {
    policy_id& id = index_->first_free;
    while (id < ids && index_->is_taken[id]) ++id;
    if (id == ids) return std::nullopt;
    auto& chunk = chunks_.at(id / chunk_size);
    if (!chunk) chunk = std::make_unique<std::array<packed_policy, chunk_size>>();
    known = index_->by_policy.emplace(policy, id).first;
    chunk->at(id % chunk_size) = policy;
    index_->is_taken[id] = true;
  }
  index_->is_kept[known->second] = true;
  return known->second;
}

void policy_registry::begin_census() {
  const std::lock_guard hold{lock_};
  index_->is_kept = 1;
}

void policy_registry::keep(policy_id id) {
  const std::lock_guard hold{lock_};
  index_->is_kept[id] = true;
}

void policy_registry::end_census() {
  const std::lock_guard hold{lock_};
  std::erase_if(index_->by_policy, [&](const auto& each) { return !index_->is_kept[each.second]; });
  index_->is_taken = index_->is_kept;
  index_->first_free = 1;
}

}  // namespace dripgate::detail
