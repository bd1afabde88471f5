// One call, from its attributes to its receipt. It belongs to its desk's thread, and may be used
// for one call after another.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <system_error>
#include <vector>

#include <boost/asio/cancellation_signal.hpp>

#include "engine/desk.hpp"

namespace dripgate::app {

class admission final : private reload_listener {
 public:
  explicit admission(desk& own) : desk_{&own} {}

  /// Decides, if that needs neither the store nor a wait. If it returns false, `admit_later` must
  /// follow, while `call` lives.
  bool admit(const attributes& call);

  /// `before_wait` is called if the call begins to wait its turn.
  task<> admit_later(std::function<void()> before_wait);

  /// The caller has gone, so it gives up its place, and is refused.
  void abandon();

  // Once it is decided:

  /// If `chosen().objection` is not empty, no limit was asked.
  const selection& chosen() const { return chosen_; }

  /// Why the limits could not be asked, if so.
  std::error_code error() const { return error_; }

  /// Otherwise, it has a decision for each of `chosen().matches`.
  const dripgate::receipt& receipt() const { return receipt_; }

 private:
  enum class step : std::uint8_t { none, ask, look, wait };

  step begin();
  step after_answers();
  std::optional<instant> deadline() const;
  task<step> ask_store(intent purpose);
  task<step> wait_turn();
  step refuse_abandoned();
  void on_reload(const std::shared_ptr<const rule_set>& rules) override;
  void count_waiting(std::int64_t change) const;
  step conclude(std::error_code error);

  desk* desk_;
  const attributes* call_ = nullptr;
  std::optional<instant> arrived_;
  selection chosen_;
  std::vector<decision> answers_;  // one for each match
  step next_ = step::none;
  bool is_behind_ = false;
  // From the store, or from a queue of older rules. Some who wait by now came later, so only the
  // throttle can tell whether its wait is hopeless.
  bool is_returning_ = false;
  bool is_abandoned_ = false;
  asio::cancellation_signal end_wait_;

  std::error_code error_;
  dripgate::receipt receipt_;
};

}  // namespace dripgate::app
