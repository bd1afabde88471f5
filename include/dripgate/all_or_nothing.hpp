// Several limits at once, each with its own key and cost: all are charged, or none.
// Threads: safe from any thread.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <system_error>
#include <vector>

#include <dripgate/decision.hpp>
#include <dripgate/gate.hpp>

namespace dripgate {

/// The decision of the limit that binds: of those that refused, the one with the longest wait;
/// if none did, the one with the least remaining.
class [[nodiscard]] joint_decision : public decision {
 public:
  /// A refusal that says nothing more.
  joint_decision() = default;

  /// The position of the claim that refused, if one did.
  std::optional<std::size_t> refused_by() const {
    return *this ? std::nullopt : std::optional{index_};
  }

  // For the library's own parts:

  joint_decision(const decision& binding, std::size_t index) : decision{binding}, index_{index} {}
  explicit joint_decision(std::span<const decision> each);

  std::size_t binding_index() const { return index_; }

 private:
  std::size_t index_ = 0;
};

/// Checks every claim, then charges every claim. It blocks if any is on a store.
/// Throws std::system_error if the store fails. Throws std::invalid_argument for an empty claim,
/// several stores, over 100 claims on one, two policies for one key, or places in flight.
joint_decision try_acquire_all(std::span<claim> claims);
joint_decision try_acquire_all(const std::vector<claim>& claims);
joint_decision try_acquire_all(std::initializer_list<claim> claims);
template <std::same_as<claim>... Claims>
joint_decision try_acquire_all(const claim& first, const Claims&... more) {
  std::array claims{first, more...};
  return try_acquire_all(std::span<claim>{claims});
}

/// Decides `claims` together, and writes a decision for each to `answers`. Local limits decide as
/// of `at`, if given. Fails with the store's error, which it returns.
/// Throws std::invalid_argument like `try_acquire_all`, for too few `answers`, and for a purpose
/// that needs one claim alone.
std::error_code ask_all(std::span<claim> claims, std::span<decision> answers, intent purpose,
                        std::optional<instant> at = std::nullopt);

// For the library's own parts:

/// An admission that no limit had a say in.
inline constexpr decision unlimited_admission = token_bucket::unlimited().check({}, {}, 0);

/// For a limit that was skipped, since another had refused.
inline constexpr decision not_asked =
    decision::raw{.result = decision::outcome::admitted, .reason = decision::cause::not_asked};

inline bool all_admit(std::span<const decision> answers) {
  return std::ranges::all_of(answers, [](const decision& each) { return static_cast<bool>(each); });
}

/// Throws std::invalid_argument unless these claims can be decided together.
void check_claims(std::span<const claim> claims);

/// Likewise, and unless they can be asked for this purpose by a call that gives no receipt.
void check_without_receipt(std::span<const claim> claims, intent purpose);

/// `ask_all`, for checked claims.
std::error_code ask_checked(std::span<claim> claims, std::span<decision> answers, intent purpose,
                            std::optional<instant> at = std::nullopt);

/// Has the gates count a call that has ended with these answers.
inline void count_call(std::span<const claim> claims, std::span<const decision> answers) {
  const bool is_admitted = all_admit(answers);
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (is_admitted || !answers[i]) claims[i].limit->count_call(is_admitted);
  }
}

bool ask_several_now(std::span<claim> claims, std::span<decision> answers, intent purpose,
                     std::optional<instant> at);

/// Like `ask_all`, for checked claims. It returns false, having charged nothing, if that would
/// block. If one claim is refused at once, those that are not asked get `not_asked`.
inline bool ask_now(std::span<claim> claims, std::span<decision> answers, intent purpose,
                    std::optional<instant> at = std::nullopt) {
  if (claims.size() != 1) return ask_several_now(claims, answers, purpose, at);
  return claims[0].limit->ask_now(claims[0], purpose, at, answers[0]);
}

}  // namespace dripgate
