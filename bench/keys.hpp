// The per-key workloads, for dripgate and its peer alike. Every key stays live.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "measure.hpp"

namespace bench {

inline constexpr std::size_t accesses = 4'000'000;

/// Keys in the order of use. Text is 24 bytes, laid out in that order, as if it came from requests.
template <class Key>
class key_list {
 public:
  template <class Number>
  key_list(std::size_t size, Number number) {
    constexpr std::size_t length = 24;
    keys_.reserve(size);
    if constexpr (std::is_integral_v<Key>) {
      for (std::size_t i = 0; i < size; ++i) keys_.push_back(number(i) * 0x9E3779B1);
    } else {
      text_.reserve(size * length);
      for (std::size_t i = 0; i < size; ++i) {
        text_ += "customer-" + std::to_string(100'000'000'000'000 + number(i));
        keys_.emplace_back(&text_[i * length], length);
      }
    }
  }

  const Key& operator[](std::size_t index) const { return keys_[index]; }
  const std::vector<Key>& all() const { return keys_; }

 private:
  std::string text_;
  std::vector<Key> keys_;
};

template <class Key>
key_list<Key> in_order(std::size_t size, std::uint64_t first = 0) {
  return {size, [first](std::size_t i) { return first + i; }};
}

template <class Key>
key_list<Key> uniform(std::size_t keys) {
  return {accesses,
          [keys, random = std::mt19937_64{1}](std::size_t) mutable { return random() % keys; }};
}

/// From 0, with exponent 1: each doubling of rank gets the same share.
inline std::uint64_t zipf_rank(std::size_t keys, std::mt19937_64& random) {
  const auto share = std::generate_canonical<double, 53>(random);
  return static_cast<std::uint64_t>(std::pow(static_cast<double>(keys), share)) - 1;
}

template <class Key>
key_list<Key> zipf(std::size_t keys) {
  return {accesses, [keys, random = std::mt19937_64{2}](std::size_t) mutable {
            return zipf_rank(keys, random);
          }};
}

/// `make()` gives a pointer to an empty limiter, which is returned full.
template <class Key, class Make>
auto measure_keys(std::size_t keys, const Make& make) {
  // Until a process has had a second thread, glibc's mutex does not lock at all.
  std::thread{[] {}}.join();
  const key_list<Key> every = in_order<Key>(keys);
  const double before = resident_bytes();
  auto limit = make();
  const auto run = [&limit](const key_list<Key>& list) {
    return time_each(list.all().size(), [&](std::size_t i) { return limit->try_acquire(list[i]); });
  };
  double insert = run(every);
  report("bytes", (resident_bytes() - before) / static_cast<double>(keys));
  // One small table is filled too soon to be timed.
  const std::size_t rounds = std::max<std::size_t>(500'000 / keys, 1);
  for (std::size_t round = 1; round < rounds; ++round) {
    limit = make();
    insert += run(every);
  }
  report("insert", insert / static_cast<double>(rounds));
  report("uniform", run(uniform<Key>(keys)));
  report("zipf", run(zipf<Key>(keys)));
  return limit;
}

}  // namespace bench
