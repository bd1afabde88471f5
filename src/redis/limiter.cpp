#include <dripgate/redis/limiter.hpp>

#include <cstring>
#include <future>
#include <stdexcept>

#include <dripgate/redis/sha256.hpp>

#include "redis/limits/client.hpp"

namespace dripgate::redis {
namespace {

using detail::verb;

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
      limit_{client_->add_limit(name, rule, options)} {}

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
  detail::call_ptr asked = make_call(purpose == intent::acquire ? verb::acquire : verb::peek);
  for (const dripgate::claim& each : wanted)
    add_claim(*asked, each, static_cast<limiter*>(each.limit)->limit_);
  asked->handler = std::move(handler);
  client_->submit(std::move(asked));
}

void limiter::settle(const dripgate::claim& charged, std::uint64_t actual) {
  client_->settle(limit_, charged, actual);
}

void limiter::reset_later(key_digest key, std::function<void(std::error_code)> handler) {
  limit_->reset(key);
  detail::call_ptr wiping = make_call(verb::reset);
  add_claim(*wiping, make_claim(key, 0), limit_);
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
