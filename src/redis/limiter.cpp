#include <dripgate/redis/limiter.hpp>

#include <future>
#include <set>
#include <stdexcept>

#include "redis/limits/client.hpp"
#include "redis/limits/digest.hpp"

namespace dripgate::redis {
namespace {

void report(std::error_code error, std::error_code* destination) {
  if (destination != nullptr) {
    *destination = error;
  } else if (error) {
    throw std::system_error{error};
  }
}

}  // namespace

limiter::limiter(store& shared, text_view name, const any_policy& policy,
                 const limiter_options& options)
    : gate{policy, shared.client_->clock(), key_use::optional, shared.client_},
      client_{shared.client_},
      limit_{client_->add_limit(*this, name, policy, options)} {}

limiter::~limiter() { client_->remove_limit(*this); }

any_policy limiter::do_policy() const { return limit_->policy(); }

gate::policy_change limiter::prepare_policy(const any_policy& next) {
  check_same_measure(next);
  return [this, change = limit_->prepare_policy(next)] {
    if (change()) watchers().wake();
  };
}

void limiter::check_brought(const any_policy& policy) const {
  check_same_measure(policy);
  if (limit_->mixes_kinds() || policy.kind_index() == limit_->policy().kind_index()) return;
  throw std::invalid_argument{"this limiter's kind is " + std::string{limit_->policy().name()} +
                              ": for calls that bring " + to_string(policy) +
                              ", make it with {.mixes_kinds = true} in every process"};
}

key_digest limiter::digest(key_view key) const {
  return key.visit([](auto plain) { return detail::digest_of(plain); });
}

// NOLINTNEXTLINE(cppcoreguidelines-rvalue-reference-param-not-moved): a copy would take 10 ns
decision limiter::ask(dripgate::claim&& wanted, intent purpose, std::error_code* error) {
  decision answer;
  report(ask_all({&wanted, 1}, {&answer, 1}, purpose), error);
  return answer;
}

bool limiter::ask_now(dripgate::claim& wanted, intent purpose, std::optional<instant> /*at*/,
                      decision& answer) {
  return client_->ask_now(limit_, wanted, purpose, answer);
}

void limiter::settle(const dripgate::claim& charged, std::uint64_t actual) {
  client_->settle(limit_, charged, actual);
}

void limiter::reset_later(key_digest key, const std::function<void(std::error_code)>& handler) {
  const auto on_answer = [handler](std::error_code error, auto... /*answer*/) {
    return handler(error), true;
  };
  const std::error_code error = client_->reset(limit_, make_claim(key, 0), on_answer);
  if (error) return handler(error);
  watchers().wake(key);  // what they ask now goes behind the reset
}

void limiter::reset_and_block(key_digest key, std::error_code* error) {
  const auto done = std::make_shared<std::promise<std::error_code>>();
  std::future<std::error_code> outcome = done->get_future();
  reset_later(key, [done](std::error_code result) { done->set_value(result); });
  report(outcome.get(), error);
}

limiter_set make_limiter_set(store& shared, text_view name, const std::vector<any_policy>& policies,
                             const limiter_options& options) {
  std::vector<std::unique_ptr<gate>> limits;
  std::set<std::string> names;
  for (const any_policy& each : policies) {
    const std::string own = std::string{name} + '/' + std::string{each.name()} + '/' +
                            std::to_string(each.period().count());
    if (!names.insert(own).second) {
      throw std::invalid_argument{"two limits have the kind and the period of " + to_string(each) +
                                  ": keep the stricter"};
    }
    limits.push_back(std::make_unique<limiter>(shared, own, each, options));
  }
  return limiter_set{std::move(limits)};
}

}  // namespace dripgate::redis
