#include "redis/limits/place_book.hpp"

#include <random>

namespace dripgate::redis::detail {
namespace {

constexpr std::uint64_t holders = std::uint64_t{1} << 48;
constexpr std::uint64_t totals = std::uint64_t{1} << 52;

std::uint64_t random_holder() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>{0, holders - 1}(source);
}

}  // namespace

place_book::place_book() : next_holder_{random_holder()} {}

place_book::account& place_book::open(key_digest key) {
  const auto [found, is_new] = entries_.try_emplace(key);
  if (is_new) found->second.known.holder = next_holder_++ % holders;
  found->second.was_used = true;
  return found->second.known;
}

place_book::account place_book::account_of(key_digest key) {
  const std::lock_guard hold{mutex_};
  return open(key);
}

void place_book::note_reply(key_digest key, std::uint64_t holder, std::uint64_t total,
                            std::uint64_t more) {
  const std::lock_guard hold{mutex_};
  account& own = open(key);
  if (own.holder == holder) own.heard = (total + more) % totals;
}

void place_book::take(key_digest key, std::uint64_t places) {
  const std::lock_guard hold{mutex_};
  open(key).held += places;
}

void place_book::give_back(key_digest key, std::uint64_t places) {
  const std::lock_guard hold{mutex_};
  account& own = open(key);
  own.held = dripgate::detail::excess(own.held, places);
}

std::vector<key_digest> place_book::keys_to_renew() {
  const std::lock_guard hold{mutex_};
  std::vector<key_digest> keys;
  std::erase_if(entries_, [](const auto& each) {
    return each.second.known.held == 0 && !each.second.was_used;
  });
  for (auto& [key, each] : entries_) {
    each.was_used = false;
    if (each.known.held > 0) keys.push_back(key);
  }
  return keys;
}

}  // namespace dripgate::redis::detail
