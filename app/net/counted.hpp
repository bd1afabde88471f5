// Counts something for as long as it lives.
#pragma once

#include <cstddef>

namespace dripgate::app {

class counted {
 public:
  explicit counted(std::size_t& count) : count_{++count} {}
  counted(const counted&) = delete;
  counted& operator=(const counted&) = delete;
  ~counted() { --count_; }

 private:
  std::size_t& count_;
};

}  // namespace dripgate::app
