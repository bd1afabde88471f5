#include "engine/desk.hpp"

#include <boost/asio/bind_executor.hpp>

#include <dripgate/async_ask.hpp>

namespace dripgate::app {

const std::shared_ptr<const rule_set>& desk::catch_up() {
  if (!engine_->rules().is_current(rules_)) [[unlikely]] {
    rules_ = engine_->rules().get();
    for (reload_listener& each : waiting_) each.on_reload(rules_);
  }
  return rules_;
}

void desk::dry_run(const selection& admitted) {
  for (const auto& [matched, wanted] : admitted.dry_matches) {
    // The rule set keeps the rule alive until the answer comes.
    const auto count = [dry = matched, keep = admitted.rules, index = index_,
                        client = admitted.client](error_code error, const decision& answer) {
      const bool was_decided = !error || error == errc::timed_out || error == errc::cost_never_fits;
      if (!was_decided) return dry->counts().add(index, rule::untried);
      if (!error && answer) return dry->counts().add(index, rule::admitted);
      dry->note_refusal(index, client);
    };
    if (wanted.limit == nullptr) {
      count({}, decision{});
    } else if (matched->wait() > 0s) {
      engine_->dry_waits().async_reserve(wanted, matched->wait(),
                                         asio::bind_executor(home_, count));
    } else {
      async_try_acquire_all({wanted}, asio::bind_executor(home_, count));
    }
  }
}

}  // namespace dripgate::app
