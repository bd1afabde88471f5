#include <dripgate/redis/limiter.hpp>

#include <cstring>
#include <future>
#include <stdexcept>

#include <dripgate/redis/sha256.hpp>

#include "client.hpp"
#include "shared_limit.hpp"

namespace dripgate::redis {
namespace {

using detail::verb;

detail::call_ptr call_for(verb action) {
  auto wanted = std::make_shared<detail::call>();
  wanted->action = action;
  return wanted;
}

void add(detail::call& wanted, claim each, const std::shared_ptr<detail::shared_limit>& limit) {
  each.epoch = limit->epoch_of(each.key);
  wanted.claims.push_back(each);
  wanted.targets.push_back({limit, limit->policy(), {}});
}

sha256_digest hash_of(std::string_view text) { return sha256(text); }

/// No UTF-8 text starts with the byte that marks a number.
sha256_digest hash_of(std::uint64_t number) { return sha256('\xFF' + std::to_string(number)); }

void report(std::error_code error, std::error_code* destination) {
  if (destination != nullptr) {
    *destination = error;
  } else if (error) {
    throw std::system_error{error};
  }
}

}  // namespace

limiter::limiter(store& shared, text_view name, const any_policy& rule,
                 const limiter_options& options)
    : remote_gate{shared.client_->clock()},
      client_{shared.client_},
      limit_{std::make_shared<detail::shared_limit>(client_->options(), clock(), name, rule,
                                                    options)} {}

void limiter::set_policy(const any_policy& next) { limit_->set_policy(next); }
any_policy limiter::policy() const { return limit_->policy(); }

key_digest limiter::digest(key_view key) const {
  const sha256_digest whole = key.visit([](auto plain) { return hash_of(plain); });
  std::array<std::uint64_t, 2> first_half{};
  std::memcpy(first_half.data(), whole.data(), sizeof first_half);
  return {first_half[0], first_half[1]};
}

decision limiter::ask(dripgate::claim wanted, intent purpose, std::error_code* error) {
  decision answer;
  report(ask_all({&wanted, 1}, {&answer, 1}, purpose), error);
  return answer;
}

void limiter::check_joinable(std::span<const dripgate::claim> claims) const {
  for (const dripgate::claim& each : claims) {
    const auto* const other = each.limit == this ? this : dynamic_cast<const limiter*>(each.limit);
    if (other == nullptr || other->client_ != client_ ||
        claims.size() > detail::most_claims_per_call) {
      throw std::invalid_argument{
          "limits that are decided together need one store, and may be at most 100"};
    }
  }
}

void limiter::ask_later(std::span<const dripgate::claim> wanted, intent purpose,
                        answer_handler handler) {
  detail::call_ptr asked = call_for(purpose == intent::acquire ? verb::acquire : verb::peek);
  for (const dripgate::claim& each : wanted)
    add(*asked, each, static_cast<limiter*>(each.limit)->limit_);
  asked->handler = std::move(handler);
  client_->submit(std::move(asked));
}

void limiter::settle(const dripgate::claim& charged, std::uint64_t actual) {
  if (charged.epoch == detail::not_charged) return;
  if ((charged.epoch & detail::charged_on_share) != 0) {
    dripgate::claim local = limit_->on_share(charged, client_->status().processes());
    local.charged_at = charged.charged_at;
    local.epoch = charged.epoch & ~detail::charged_on_share;
    return local.limit->settle(local, actual);
  }

  detail::call_ptr amendment = call_for(verb::settle);
  add(*amendment, charged, limit_);
  amendment->actual = actual;
  if (dripgate::claim& sent = amendment->claims.front(); sent.epoch != charged.epoch) {
    // As in one process: after a change nothing is refunded, and an excess counts from now.
    if (actual <= charged.cost) return;
    amendment->actual = actual - std::exchange(sent.cost, 0);
    sent.charged_at = std::max(clock().now(), sent.charged_at);
  }
  client_->submit(std::move(amendment));
}

void limiter::reset_later(key_digest key, std::function<void(std::error_code)> handler) {
  limit_->reset(key);
  detail::call_ptr wiping = call_for(verb::reset);
  add(*wiping, make_claim(key, 0), limit_);
  wiping->handler = [handler = std::move(handler)](std::error_code error, auto... /*answer*/) {
    handler(error);
  };
  client_->submit(std::move(wiping));
}

void limiter::reset_and_block(key_digest key, std::error_code* error) {
  const auto done = std::make_shared<std::promise<std::error_code>>();
  std::future<std::error_code> outcome = done->get_future();
  reset_later(key, [done](std::error_code result) { done->set_value(result); });
  report(outcome.get(), error);
}

}  // namespace dripgate::redis
