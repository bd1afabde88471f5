// Room for a few values on the stack, and for more on the heap.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace dripgate::detail {

template <class Value, std::size_t OnStack = 2>
class scratch {
 public:
  explicit scratch(std::size_t size) : many_(size > OnStack ? size : 0), size_{size} {}

  std::span<Value> get() { return {size_ > OnStack ? many_.data() : few_.data(), size_}; }

 private:
  std::array<Value, OnStack> few_;
  std::vector<Value> many_;
  std::size_t size_;
};

}  // namespace dripgate::detail
