// Room for a few values on the stack, and for more on the heap.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>

namespace dripgate::detail {

/// It makes only as many values as are asked for, which counts where a call takes 40 ns.
template <class Value, std::size_t OnStack = 2>
class scratch {
 public:
  explicit scratch(std::size_t size)
      : values_{size > OnStack ? std::allocator<Value>{}.allocate(size)
                               : reinterpret_cast<Value*>(few_.data()),
                size} {
    std::uninitialized_value_construct(values_.begin(), values_.end());
  }
  scratch(const scratch&) = delete;
  scratch& operator=(const scratch&) = delete;

  ~scratch() {
    std::destroy(values_.begin(), values_.end());
    if (values_.size() > OnStack)
      std::allocator<Value>{}.deallocate(values_.data(), values_.size());
  }

  std::span<Value> get() { return values_; }

 private:
  alignas(Value) std::array<std::byte, OnStack * sizeof(Value)> few_;
  std::span<Value> values_;
};

}  // namespace dripgate::detail
