// What a throttle knows of a shared limit's places for one key. It hears when this process frees
// some, but for those of others it can only ask again. It has no clock, lock or I/O.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include <dripgate/decision.hpp>

namespace dripgate::detail {

class place_view {
 public:
  explicit place_view(std::uint64_t count) : room_{count} {}

  /// As for a `store_view`.
  std::optional<instant> time_to_ask(std::uint64_t cost, std::uint64_t cost_on_its_way,
                                     instant now) const {
    if (cost_on_its_way + cost <= room_ || freed_ > 0) return now;
    return cost_on_its_way == 0 ? std::optional{std::max(now, next_ask_)} : std::nullopt;
  }

  void note_freed() { ++freed_; }
  void note_sent() { freed_ = excess<std::uint64_t>(freed_, 1); }

  /// The pause grows with the wait, so a place lies idle for a small part of the time.
  void note_answer(const decision& answer, instant now) {
    using namespace std::chrono_literals;
    room_ = answer.remaining();
    if (answer || !last_admitted_) last_admitted_ = now;
    next_ask_ = now + std::clamp<std::chrono::nanoseconds>((now - *last_admitted_) / 32, 2ms, 50ms);
  }

 private:
  std::uint64_t room_;
  std::uint64_t freed_ = 0;  // calls that ended here, each of which earns one ask
  std::optional<instant> last_admitted_;
  instant next_ask_;
};

}  // namespace dripgate::detail
