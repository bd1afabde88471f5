#include "dispatcher.hpp"

#include <algorithm>
#include <map>

#include <dripgate/error.hpp>

#include "shared_limit.hpp"

namespace dripgate::redis::detail {
namespace {

using namespace std::chrono_literals;

// With two batches on their way Redis is never idle, and further calls gain by travelling together.
constexpr std::size_t enough_in_flight = 2;
constexpr auto retry_pause = 5ms;

bool is_done(const call_ptr& each) { return each->done; }

}  // namespace

dispatcher::dispatcher(std::shared_ptr<router> routes, const asio::any_io_executor& strand,
                       bool passes_time)
    : routes_{std::move(routes)}, passes_time_{passes_time}, deadline_timer_{strand} {}

void dispatcher::start(std::vector<call_ptr> calls) {
  by_deadline_.insert(by_deadline_.end(), calls.begin(), calls.end());
  std::ranges::move(calls, std::back_inserter(unsent_));
  routes_->when_settled([self = shared_from_this()] { self->flush(); });
  if (!watching_) watch_deadlines();
}

void dispatcher::flush() {
  if (batches_in_flight_ >= enough_in_flight && !routes_->is_cluster()) return;
  std::map<std::uint16_t, std::vector<call_ptr>> by_slot;
  for (call_ptr& each : std::exchange(unsent_, {})) {
    if (const std::optional<std::uint16_t> slot = slot_of(*each)) {
      by_slot[*slot].push_back(std::move(each));
    } else {
      end(*each, errc::store_slots_differ);
    }
  }
  for (auto& [slot, calls] : by_slot) {
    if (const std::shared_ptr server = routes_->node_for(slot)) {
      send(server, std::move(calls), false);
    } else {
      fail(calls, routes_->fault());
    }
  }
}

std::optional<std::uint16_t> dispatcher::slot_of(call& wanted) const {
  std::optional<std::uint16_t> slot;
  for (std::size_t i = 0; i < wanted.claims.size(); ++i) {
    target& each = wanted.targets[i];
    if (each.key.empty()) {
      each.key = each.limit->key_in_redis(wanted.claims[i].key, each.rule, routes_->is_cluster());
    }
    if (!each.has_state()) continue;
    const std::uint16_t own = routes_->slot_of(each.key);
    if (slot.value_or(own) != own) return std::nullopt;
    slot = own;
  }
  return slot;
}

void dispatcher::send(const std::shared_ptr<node>& server, std::vector<call_ptr> calls,
                      bool asking) {
  server->when_settled([self = shared_from_this(), server, calls = std::move(calls), asking] {
    std::shared_ptr<batch> together;
    for (const call_ptr& each : calls) {
      // What timed out while it waited for a connection is not sent late.
      if (each->done || (together && together->add(each))) continue;
      if (together) self->send_batch(server, together, asking, false);
      together =
          std::make_shared<batch>(self->passes_time_ ? std::optional{each->started} : std::nullopt);
      together->add(each);
    }
    if (together) self->send_batch(server, together, asking, false);
  });
}

void dispatcher::send_batch(const std::shared_ptr<node>& server,
                            std::shared_ptr<const batch> together, bool asking, bool with_source) {
  if (asking) server->send(command({"ASKING"}), [](const outcome& /*answer*/) {});
  ++batches_in_flight_;
  const std::string formatted = together->to_command(with_source);
  server->send(formatted, [self = shared_from_this(), server, together = std::move(together),
                           asking](const outcome& answer) {
    --self->batches_in_flight_;
    if (!answer.reply) {
      // It may have run, so it is never sent again.
      self->fail(together->calls(), answer);
    } else if (answer.is_error_reply()) {
      self->on_error_reply(server, together, asking, answer);
    } else {
      const std::vector errors = together->read_reply(text_of(*answer.reply));
      for (std::size_t i = 0; i < errors.size(); ++i) self->end(*together->calls()[i], errors[i]);
    }
    if (!self->unsent_.empty()) self->flush();
  });
}

/// Redis gives each of the replies that lead to another try before the script has written anything.
void dispatcher::on_error_reply(const std::shared_ptr<node>& server,
                                std::shared_ptr<const batch> together, bool asking,
                                const outcome& answer) {
  const std::string text{text_of(*answer.reply)};
  const std::vector<call_ptr> calls = together->calls();
  if (answer.is_error_reply("NOSCRIPT")) {
    if (std::ranges::none_of(calls, is_done))
      return send_batch(server, std::move(together), asking, true);
    send(server, calls, asking);
  } else if (answer.is_error_reply("MOVED") || answer.is_error_reply("ASK ")) {
    send(routes_->follow(text, *server), calls, answer.is_error_reply("ASK "));
  } else if (answer.is_error_reply("TRYAGAIN")) {
    // A slot is moving, and has only some of these keys. Alone, most calls find theirs.
    if (calls.size() == 1) return retry_soon(calls);
    for (const call_ptr& each : calls) send(server, {each}, asking);
  } else if (text.find("READONLY") != std::string_view::npos) {
    // A demoted primary. A new connection looks its name up again.
    server->drop(errc::store_unreachable, text);
    routes_->refresh();
    fail(calls, {.error = errc::store_unreachable, .reason = text});
  } else {
    fail(calls, {.error = errc::store_failed, .reason = text});
  }
}

void dispatcher::retry_soon(std::vector<call_ptr> calls) {
  auto pause = std::make_shared<asio::steady_timer>(deadline_timer_.get_executor(), retry_pause);
  pause->async_wait([self = shared_from_this(), pause, calls = std::move(calls)](auto /*error*/) {
    std::ranges::copy(calls, std::back_inserter(self->unsent_));
    self->flush();
  });
}

void dispatcher::fail(const std::vector<call_ptr>& calls, const outcome& fault) {
  for (const call_ptr& each : calls) end(*each, fault.error, fault.reason);
}

void dispatcher::end(call& wanted, std::error_code error, std::string_view reason) {
  if (!std::exchange(wanted.done, true)) on_end_(wanted, error, reason);
  while (!by_deadline_.empty() && by_deadline_.front()->done) by_deadline_.pop_front();
}

void dispatcher::watch_deadlines() {
  const auto now = std::chrono::steady_clock::now();
  bool any_late = false;
  while (!by_deadline_.empty() && by_deadline_.front()->deadline <= now) {
    any_late = true;
    end(*call_ptr{by_deadline_.front()}, errc::store_timed_out, "no reply in time");
  }
  if (any_late) routes_->suspect();
  watching_ = !by_deadline_.empty();
  if (!watching_) return;
  deadline_timer_.expires_at(by_deadline_.front()->deadline);
  deadline_timer_.async_wait([self = shared_from_this()](boost::system::error_code error) {
    if (!error) self->watch_deadlines();
  });
}

}  // namespace dripgate::redis::detail
