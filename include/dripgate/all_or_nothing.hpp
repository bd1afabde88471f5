// Several limits at once, each with its own key and cost: all are charged, or none.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <system_error>

#include <dripgate/decision.hpp>
#include <dripgate/gate.hpp>

namespace dripgate {

/// The decision of the limit that binds: of those that refused, the one with the longest wait;
/// if none did, the one with the least remaining.
class [[nodiscard]] joint_decision : public decision {
 public:
  joint_decision() = default;
  joint_decision(const decision& binding, std::size_t index) : decision{binding}, index_{index} {}
  explicit joint_decision(std::span<const decision> each);

  /// The position of the claim that refused, if one did.
  std::optional<std::size_t> refused_by() const {
    return *this ? std::nullopt : std::optional{index_};
  }

  std::size_t binding_index() const { return index_; }

 private:
  std::size_t index_ = 0;
};

/// An admission that no limit had a say in.
inline constexpr decision unlimited_admission = token_bucket::unlimited().check({}, {}, 0);

/// Decides `claims` together, and writes a decision for each to `answers`. Local gates decide as
/// of `at`, if given. Remote ones block until they answer, and only they can fail. Throws
/// std::invalid_argument for a mix of the two, which nothing could decide atomically.
std::error_code ask_all(std::span<claim> claims, std::span<decision> answers, intent purpose,
                        std::optional<instant> at = std::nullopt);

/// The remote gate through which these claims are asked, or null if they are local.
remote_gate* remote_gate_of(std::span<const claim> claims);

/// Checks every claim, then charges every claim. Throws std::system_error if a remote gate fails.
joint_decision try_acquire_all(std::span<claim> claims);

template <std::same_as<claim>... Claims>
joint_decision try_acquire_all(const claim& first, const Claims&... more) {
  std::array claims{first, more...};
  return try_acquire_all(claims);
}

}  // namespace dripgate
