#include "redis/limits/clash_watch.hpp"

#include <set>
#include <vector>

#include <boost/algorithm/string/join.hpp>

namespace dripgate::redis::detail {
namespace {

constexpr std::string_view source =
#include "redis/limits/clash_watch.lua.inc"
    ;

constexpr std::size_t names_at_a_time = 100;

// The first other policy may be this process's own from before a restart or a reload. One that
// keeps coming back belongs to a process that is alive.
constexpr int times_to_be_sure = 3;

}  // namespace

clash_watch::clash_watch(std::shared_ptr<transport> link, const store_options& options)
    : link_{std::move(link)}, on_clash_{options.on_clash}, key_{options.prefix + ":policies"} {}

void clash_watch::add(const std::shared_ptr<shared_limit>& limit) {
  if (!on_clash_) return;
  const std::lock_guard hold{mutex_};
  by_name_.emplace(limit->name(), limit);
}

void clash_watch::compare() {
  const policies own = next_to_compare();
  if (own.empty()) return;
  std::vector<std::string_view> words{"EVAL", source, "1", key_};
  for (const auto& [name, text] : own) words.insert(words.end(), {name, text});
  link_->send(
      route_of(link_->current_layout(), key_), command(words), urgency::background,
      [self = shared_from_this(), own](const outcome& answer) { self->on_answer(own, answer); });
}

clash_watch::policies clash_watch::next_to_compare() {
  const std::lock_guard hold{mutex_};
  std::map<std::string, std::set<std::string>> found;  // several, for a rule with tiers
  auto each = by_name_.upper_bound(last_compared_);
  if (each == by_name_.end()) each = by_name_.begin();
  while (each != by_name_.end() &&
         (found.size() < names_at_a_time || each->first == last_compared_)) {
    last_compared_ = each->first;
    if (const std::shared_ptr limit = each->second.lock()) {
      const any_policy policy = limit->policy();
      if (policy.count() > 0)
        found[each->first + ':' + std::string{policy.name()}].insert(to_string(policy));
      ++each;
    } else {
      each = by_name_.erase(each);
    }
  }
  policies joined;
  for (const auto& [name, texts] : found) joined.emplace(name, boost::join(texts, " and "));
  return joined;
}

void clash_watch::on_answer(const policies& own, const outcome& answer) {
  if (!answer.reply || elements_of(*answer.reply).size() != own.size()) return;
  auto reply = elements_of(*answer.reply).begin();
  for (const auto& [name, text] : own) {
    const std::string_view other = text_of(**reply++);
    if (other.empty()) {
      times_overwritten_.erase(name);
    } else if (++times_overwritten_[name] == times_to_be_sure) {
      on_clash_(name.substr(0, name.rfind(':')), other);
    }
  }
}

}  // namespace dripgate::redis::detail
