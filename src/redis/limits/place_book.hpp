// The places in flight that this process holds of one shared limit. It is the truth that each call
// tells the store; script/in_flight.lua says how. Safe from any thread.
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <dripgate/claim.hpp>

namespace dripgate::redis::detail {

class place_book {
 public:
  struct account {
    std::uint64_t holder = 0;  // random, and new for each account
    std::uint64_t heard = 0;   // the total that the store has given it, modulo 2^52
    std::uint64_t held = 0;
  };

  place_book();

  account account_of(key_digest key);

  /// The store had given `holder` this total when it gave it `more`.
  void note_reply(key_digest key, std::uint64_t holder, std::uint64_t total, std::uint64_t more);

  void take(key_digest key, std::uint64_t places);
  void give_back(key_digest key, std::uint64_t places);

  /// The keys that hold places. It forgets the others, if they have had no call since the last
  /// time.
  std::vector<key_digest> keys_to_renew();

 private:
  struct entry {
    account known;
    bool was_used = true;
  };
  struct hash {
    std::size_t operator()(key_digest key) const { return key.low; }
  };

  account& open(key_digest key);

  std::mutex mutex_;
  std::uint64_t next_holder_;
  std::unordered_map<key_digest, entry, hash> entries_;
};

}  // namespace dripgate::redis::detail
