// How a waiter reaches its throttle: to join, to be cancelled, and to get its receipt.
#include <dripgate/detail/throttle/waiter.hpp>

#include "scheduler.hpp"

namespace dripgate::detail {

// Each call holds its own reference, since the waiter that it ends may have held the last.

void enqueue(scheduler& owner, waiter& entrant, const wait_limit& limit) {
  owner.shared_from_this()->enqueue(entrant, limit);
}

void waiter::obey(const wait_limit& limit, scheduler& owner) {
  if (limit.arrived() != instant{}) more().arrived = limit.arrived();
  if (!limit.stop().stop_possible()) return;
  more().on_stop.emplace(limit.stop(), stop_canceller{owner.shared_from_this(), this});
}

void stop_canceller::operator()() const {
  const std::shared_ptr alive = owner;
  alive->update([&alive, asked = target](releaser& /*waiters*/, instant now) {
    alive->cancel(*asked, errc::cancelled, now);
  });
}

void waiter::part_from_slot() {
  if (slot_canceller* const in_slot = std::exchange(in_slot_, nullptr)) in_slot->target_ = nullptr;
}

slot_canceller::slot_canceller(const std::shared_ptr<scheduler>& owner, waiter& target)
    : owner_{owner}, target_{&target} {
  target.in_slot_ = this;
}

slot_canceller::~slot_canceller() {
  if (const std::shared_ptr owner = target_ == nullptr ? nullptr : owner_.lock()) {
    owner->update([this](releaser& /*waiters*/, instant /*now*/) {
      if (waiter* const target = target_) target->part_from_slot();
    });
  }
}

void slot_canceller::operator()(boost::asio::cancellation_type kind) {
  if (kind == boost::asio::cancellation_type::none || target_ == nullptr) return;
  if (const std::shared_ptr owner = owner_.lock()) {
    owner->update([&](releaser& /*waiters*/, instant now) {
      waiter* const target = target_;
      if (target == nullptr) return;
      // The gentler kinds promise no effect, so a waiter that the store may be charging goes on,
      // and ends only if it is refused.
      const bool is_gentle = !(kind & boost::asio::cancellation_type::terminal);
      target->is_cancelled = true;
      if (!is_gentle || target->line != nullptr) owner->cancel(*target, errc::cancelled, now);
    });
  }
}

const boost::asio::any_io_executor& executor_of(const scheduler& owner) { return owner.executor(); }

void job::finish(scheduler& owner, std::error_code error, std::span<const decision> answers) {
  if (!error && std::ranges::any_of(claims, takes_places)) {
    for (claim& each : claims) each.is_firm = true;
    places_ = std::make_unique<receipt>(owner.make_receipt(claims, answers));
  }
  owner.start_or_fail(std::unique_ptr<job>{this}, error);
}

receipt make_receipt(scheduler& owner, const claim_list& claims,
                     std::span<const decision> answers) {
  return owner.make_receipt(claims, answers);
}

}  // namespace dripgate::detail
