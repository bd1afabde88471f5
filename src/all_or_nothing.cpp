#include <dripgate/all_or_nothing.hpp>

#include <algorithm>
#include <future>
#include <memory>
#include <stdexcept>

#include <dripgate/detail/remote.hpp>
#include <dripgate/detail/scratch.hpp>
#include <dripgate/detail/steps.hpp>

namespace dripgate {
namespace {

/// Says whether every gate answered.
bool look_at_all(std::span<claim> claims, std::span<decision> answers, intent purpose,
                 std::optional<instant> at) {
  bool all_answered = true;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    claim& each = claims[i];
    const std::uint64_t own_cost = std::exchange(each.cost, detail::cost_with_twins(each, claims));
    const bool answered = each.limit->ask_now(each, purpose, at, answers[i]);
    each.cost = own_cost;
    if (answered) continue;
    answers[i] = not_asked;
    all_answered = false;
  }
  return all_answered;
}

/// Likewise.
bool charge_all(std::span<claim> claims, std::span<decision> answers, std::optional<instant> at) {
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const bool answered = claims[i].limit->ask_now(claims[i], intent::acquire, at, answers[i]);
    if (answered && answers[i]) continue;
    // Another thread got in since the check.
    for (const claim& charged : claims.first(i)) charged.limit->settle(charged, 0);
    look_at_all(claims.first(i), answers, intent::check, at);
    return answered;
  }
  return true;
}

std::error_code ask_and_block(std::span<claim> claims, std::span<decision> answers,
                              intent purpose) {
  std::error_code outcome;
  const auto done = std::make_shared<std::promise<void>>();
  const auto on_answer = [=, &outcome](std::error_code error, auto charged, auto decisions) {
    std::ranges::copy(charged, claims.begin());
    std::ranges::copy(decisions, answers.begin());
    outcome = error;
    done->set_value();
    return true;
  };
  std::ranges::fill(answers, decision{});
  detail::ask_guard guard;
  const auto start = [&] {
    const std::error_code error = detail::ask_later(claims, purpose, on_answer, guard);
    if (!error) return;
    outcome = error;
    done->set_value();
  };
  detail::remote_of(claims).block(std::cref(start), done->get_future());
  guard.note_answered();
  return outcome;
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

void check_claims(std::span<const claim> claims) {
  const detail::remote* common = nullptr;
  std::size_t shared = 0;
  for (const claim& each : claims) {
    if (each.limit == nullptr) {
      throw std::invalid_argument{"this claim is empty: make it with a limiter's claim()"};
    }
    if (each.brought && std::ranges::any_of(claims, [&](const claim& other) {
          return other.limit == each.limit && other.key == each.key &&
                 other.brought != each.brought;
        })) {
      throw std::invalid_argument{
          "one key has one policy at a time: for two limits on a key, use two limiters"};
    }
    const detail::remote* const own = each.limit->remote();
    if (own == nullptr) continue;
    if (++shared > detail::remote::most_claims || (common != nullptr && own != common)) {
      throw std::invalid_argument{
          "shared limits that are decided together need one store, and may be at most 100"};
    }
    common = own;
  }
}

void check_without_receipt(std::span<const claim> claims, intent purpose) {
  check_claims(claims);
  if (purpose == intent::peek) return;
  if (purpose != intent::acquire && claims.size() != 1) {
    throw std::invalid_argument{"only a peek or an acquire can be of several claims: pass one"};
  }
  for (const claim& each : claims) {
    const bool leaks = purpose == intent::acquire
                           ? takes_places(each)
                           : may_charge(purpose) && each.limit->counts_places();
    if (leaks) detail::throw_place_would_leak();
    if (purpose == intent::charge && each.cost > max_count) {
      throw std::invalid_argument{"a cost must be from 0 to 10^12"};
    }
  }
}

bool ask_several_now(std::span<claim> claims, std::span<decision> answers, intent purpose,
                     std::optional<instant> at) {
  if (purpose == intent::peek) return look_at_all(claims, answers, purpose, at);
  const bool all_answered = look_at_all(claims, answers, intent::check, at);
  if (!all_admit(answers.first(claims.size()))) return true;
  return all_answered && (purpose == intent::check || charge_all(claims, answers, at));
}

std::error_code ask_all(std::span<claim> claims, std::span<decision> answers, intent purpose,
                        std::optional<instant> at) {
  if (answers.size() < claims.size()) {
    throw std::invalid_argument{"ask_all needs room for an answer to each claim"};
  }
  check_without_receipt(claims, purpose);
  return ask_checked(claims, answers.first(claims.size()), purpose, at);
}

std::error_code ask_checked(std::span<claim> claims, std::span<decision> answers, intent purpose,
                            std::optional<instant> at) {
  if (!ask_now(claims, answers, purpose, at)) {
    if (const std::error_code error = ask_and_block(claims, answers, purpose)) return error;
  }
  if (is_a_call(purpose)) count_call(claims, answers);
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
