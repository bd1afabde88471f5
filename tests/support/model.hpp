// The policies as their promises state them, in exact fractions, with no care for speed.
#pragma once

#include <cstdint>
#include <memory>

#include <dripgate/policy/any_policy.hpp>

namespace dripgate::testing {

class model {
 public:
  static std::unique_ptr<model> of(const any_policy& policy);

  model() = default;
  model(const model&) = delete;
  model& operator=(const model&) = delete;
  virtual ~model() = default;

  /// Whole units that could be taken at `time`, which is no earlier than the last change.
  virtual std::uint64_t remaining(instant time) const = 0;
  virtual bool rested(instant time) const = 0;
  virtual void take(instant time, std::uint64_t cost) = 0;
  virtual void settle(instant time, const settlement& correction) = 0;
};

}  // namespace dripgate::testing
