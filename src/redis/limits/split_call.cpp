#include "redis/limits/split_call.hpp"

#include <algorithm>
#include <map>
#include <string_view>

namespace dripgate::redis::detail {
namespace {

std::vector<std::vector<std::size_t>> claims_by_key(const call& wanted) {
  std::map<std::string_view, std::vector<std::size_t>> found;
  for (std::size_t i = 0; i < wanted.claims.size(); ++i) {
    if (wanted.targets[i].is_sent) found[wanted.targets[i].key].push_back(i);
  }
  std::vector<std::vector<std::size_t>> groups;
  groups.reserve(found.size());
  for (auto& [key, claims] : found) groups.push_back(std::move(claims));
  return groups;
}

bool admits(const call& answered) { return all_admit(span_of(answered.answers)); }

}  // namespace

bool has_several_keys(const call& wanted) { return claims_by_key(wanted).size() > 1; }

split_call::split_call(call_ptr whole, sender send, reply_handler on_end)
    : whole_{std::move(whole)},
      send_{std::move(send)},
      on_end_{std::move(on_end)},
      claims_by_key_{claims_by_key(*whole_)} {}

void split_call::run(call_ptr whole, sender send, reply_handler on_end) {
  std::make_shared<split_call>(std::move(whole), std::move(send), std::move(on_end))
      ->ask_each_key(verb::peek);
}

call_ptr split_call::part_for(verb action, const std::vector<std::size_t>& claims) const {
  call_ptr part = make_call(action);
  part->started = whole_->started;
  for (const std::size_t index : claims) {
    part->claims.push_back(whole_->claims[index]);
    part->targets.push_back(whole_->targets[index]);
  }
  part->answers.resize(claims.size());
  return part;
}

void split_call::ask_each_key(verb action) {
  parts_.clear();
  for (const auto& claims : claims_by_key_) {
    parts_.push_back(part_for(action, claims));
    parts_.back()->on_part_ended = [self = shared_from_this(), action](const outcome& result) {
      if (result.error) self->fault_ = result;
      if (--self->unanswered_ == 0) self->on_all_answered(action);
    };
  }
  unanswered_ = parts_.size();
  send_(std::vector{parts_});
}

void split_call::on_all_answered(verb action) {
  for (std::size_t key = 0; key < parts_.size(); ++key) {
    for (std::size_t i = 0; const std::size_t index : claims_by_key_[key]) {
      whole_->claims[index] = parts_[key]->claims[i];
      whole_->answers[index] = parts_[key]->answers[i++];
    }
  }
  const bool goes_on = !fault_.error && !whole_->done && admits(*whole_);
  if (goes_on && action != whole_->action) return ask_each_key(verb::acquire);
  if (!goes_on && action == verb::acquire) refund_what_was_charged();
  on_end_(fault_);
}

void split_call::refund_what_was_charged() {
  std::vector<call_ptr> refunds;
  for (std::size_t key = 0; key < parts_.size(); ++key) {
    if (!admits(*parts_[key])) continue;
    for (const std::size_t index : claims_by_key_[key]) {
      if (!whole_->targets[index].has_state()) continue;
      refunds.push_back(make_refund(*whole_, index));
      refunds.back()->on_part_ended = [](const outcome& /*result*/) {};
    }
  }
  send_(refunds);
}

}  // namespace dripgate::redis::detail
