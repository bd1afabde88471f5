#include <dripgate/detail/call_log.hpp>

#include <new>

namespace dripgate::detail {
namespace {
constexpr std::uint32_t smallest_ring = 4;
}

call_log::call_log(const call_log& other) : newest_{other.newest_}, budget_{other.budget_} {
  if (other.ring_ == nullptr) return;
  ring_ = copy_of(other.ring_, other.ring_->capacity);
  if (ring_ == nullptr) newest_.total = other.cost_from(0);
}

/// Settlements are mostly for recent calls, so this gallops from the newest back.
std::size_t call_log::index_of(instant time) const {
  return size() - first_where(0, [&](std::size_t age) { return time_of(size() - 1 - age) < time; });
}

std::uint64_t call_log::cost_at(instant time) const {
  const std::size_t index = index_of(time);
  if (index == size() || time_of(index) != time) return 0;
  return at(index).total - total_before(index);
}

void call_log::set_cost(instant time, std::uint64_t cost, std::chrono::nanoseconds period) {
  const std::uint64_t old_cost = cost_at(time);
  if (cost == old_cost) return;
  if (empty() || time > newest_.at) return append(time, cost, period);

  // Without room for a new entry, the cost joins the next one.
  if (old_cost == 0 && make_room(period) && cost_at(time) == 0) {
    const std::size_t index = index_of(time);
    ring_->at(ring_->size++) = newest_;
    for (std::size_t i = older() - 1; i > index; --i) at(i) = at(i - 1);
    at(index) = {time, total_before(index)};
  }
  const std::size_t index = index_of(time);
  const std::size_t end = size();
  for (std::size_t i = index; i < end; ++i) at(i).total += cost - old_cost;
  if (cost == 0) erase(index);
}

void call_log::erase(std::size_t index) {
  if (older() == 0) return keep_newest(0);
  for (std::size_t i = index; i < older(); ++i) at(i) = at(i + 1);
  newest_ = ring_->at(--ring_->size);
  if (older() == 0) keep_newest(cost_from(0));
}

bool call_log::make_room(std::chrono::nanoseconds period) {
  if (ring_ == nullptr) return resize(smallest_ring);
  const std::uint32_t capacity = ring_->capacity;
  if (ring_->size < capacity || (capacity < most_entries && resize(capacity * 2))) return true;
  coarsen((period / (capacity / 2)) + std::chrono::nanoseconds{1});
  return ring_->size < capacity;
}

/// Rounds the older entries up to multiples of `grain`, and merges those that then coincide.
void call_log::coarsen(std::chrono::nanoseconds grain) {
  const auto rounded = [&](std::size_t index) {
    const instant time = time_of(index);
    return std::min(time + (grain - time.time_since_epoch() % grain) % grain, newest_.at);
  };
  std::uint32_t kept = 0;
  for (std::size_t i = 0; i < older(); ++i) {
    if (rounded(i) != rounded(i + 1)) ring_->at(kept++) = {rounded(i), at(i).total};
  }
  ring_->size = kept;
}

bool call_log::resize(std::uint32_t capacity) {
  ring* const next = copy_of(ring_, capacity);
  if (next != nullptr) replace_ring(next);
  return next != nullptr;
}

std::size_t call_log::bytes_for(std::uint32_t capacity) {
  return sizeof(ring) + (capacity * sizeof(entry));
}

call_log::ring* call_log::copy_of(ring* source, std::uint32_t capacity) {
  if (budget_ != nullptr && !budget_->take(bytes_for(capacity))) return nullptr;
  void* const memory = ::operator new(bytes_for(capacity), std::nothrow);
  if (memory == nullptr) {
    if (budget_ != nullptr) budget_->give_back(bytes_for(capacity));
    return nullptr;
  }
  auto* const copy = new (memory) ring{.capacity = capacity};
  if (source != nullptr) {
    copy->dropped_total = source->dropped_total;
    for (; copy->size < source->size; ++copy->size) copy->at(copy->size) = source->at(copy->size);
  }
  return copy;
}

void call_log::replace_ring(ring* next) noexcept {
  if (ring_ != nullptr && budget_ != nullptr) budget_->give_back(bytes_for(ring_->capacity));
  ::operator delete(std::exchange(ring_, next));
}

}  // namespace dripgate::detail
