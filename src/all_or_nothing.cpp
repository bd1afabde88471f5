#include <dripgate/all_or_nothing.hpp>

#include <algorithm>
#include <future>
#include <memory>
#include <stdexcept>

#include <dripgate/detail/scratch.hpp>
#include <dripgate/detail/steps.hpp>

namespace dripgate {
namespace {

decision ask(claim& wanted, intent purpose, std::optional<instant> at) {
  return static_cast<local_gate*>(wanted.limit)->ask(wanted, purpose, at);
}

claim with_twins(const claim& one, std::span<const claim> all) {
  claim merged = one;
  merged.cost = detail::joint_cost(
      all, [&](const claim& other) { return other.limit == one.limit && other.key == one.key; });
  return merged;
}

bool check_all(std::span<claim> claims, std::span<decision> answers, std::optional<instant> at) {
  bool all_fit = true;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    claim merged = with_twins(claims[i], claims);
    answers[i] = ask(merged, intent::peek, at);
    all_fit = all_fit && answers[i];
  }
  return all_fit;
}

void charge_all(std::span<claim> claims, std::span<decision> answers, std::optional<instant> at) {
  for (std::size_t i = 0; i < claims.size(); ++i) {
    answers[i] = ask(claims[i], intent::acquire, at);
    if (answers[i]) continue;
    // Another thread got in since the check.
    for (const claim& charged : claims.first(i)) charged.limit->settle(charged, 0);
    std::ignore = check_all(claims.first(i), answers, at);
    return;
  }
}

std::error_code ask_and_block(remote_gate& remote, std::span<claim> claims,
                              std::span<decision> answers, intent purpose) {
  const auto done = std::make_shared<std::promise<std::error_code>>();
  std::future<std::error_code> outcome = done->get_future();
  remote.ask_later(claims, purpose, [=](std::error_code error, auto charged, auto decisions) {
    std::ranges::copy(charged, claims.begin());
    std::ranges::copy(decisions, answers.begin());
    done->set_value(error);
  });
  return outcome.get();
}

/// Charging writes to the claims.
joint_decision on_a_copy(std::span<const claim> claims) {
  detail::scratch<claim> copy{claims.size()};
  std::ranges::copy(claims, copy.get().begin());
  return try_acquire_all(copy.get());
}

bool binds_harder(const decision& one, const decision& other) {
  if (one && other) return one.remaining() < other.remaining();
  return !one && (other || one.retry_after() > other.retry_after());
}

}  // namespace

joint_decision::joint_decision(std::span<const decision> each) {
  if (each.empty()) {
    *this = {unlimited_admission, 0};
    return;
  }
  const auto binding = std::ranges::min_element(each, binds_harder);
  *this = {*binding, static_cast<std::size_t>(binding - each.begin())};
}

remote_gate* remote_gate_of(std::span<const claim> claims) {
  std::size_t remote = 0;
  for (const claim& each : claims) {
    if (each.limit == nullptr) {
      throw std::invalid_argument{"this claim is empty: make it with a limiter's claim()"};
    }
    remote += each.limit->is_remote() ? 1U : 0U;
  }
  if (remote == 0) return nullptr;
  if (remote < claims.size()) {
    throw std::invalid_argument{"limits that are decided together must be all local or all shared"};
  }
  auto* const first = static_cast<remote_gate*>(claims.front().limit);
  if (claims.size() > 1) first->check_joinable(claims);
  return first;
}

std::error_code ask_all(std::span<claim> claims, std::span<decision> answers, intent purpose,
                        std::optional<instant> at) {
  if (answers.size() < claims.size()) {
    throw std::invalid_argument{"ask_all needs room for an answer to each claim"};
  }
  if (remote_gate* const remote = remote_gate_of(claims)) {
    return ask_and_block(*remote, claims, answers, purpose);
  }
  if (claims.size() == 1) {
    answers[0] = ask(claims[0], purpose, at);
  } else if (check_all(claims, answers, at) && purpose == intent::acquire) {
    charge_all(claims, answers, at);
  }
  return {};
}

joint_decision try_acquire_all(const std::vector<claim>& claims) { return on_a_copy(claims); }
joint_decision try_acquire_all(std::initializer_list<claim> claims) { return on_a_copy(claims); }

joint_decision try_acquire_all(std::span<claim> claims) {
  detail::scratch<decision> answers{claims.size()};
  if (const auto error = ask_all(claims, answers.get(), intent::acquire)) {
    throw std::system_error{error};
  }
  return joint_decision{answers.get()};
}

}  // namespace dripgate
