// Changes of policy and reloads, with each allocation failing in turn.
#include <cstdlib>
#include <new>

#include <dripgate/redis/limiter.hpp>

#include "engine/fixture.hpp"

namespace {

thread_local int allocations_left = -1;  // negative for any number

}  // namespace

void* operator new(std::size_t bytes) {
  if (allocations_left == 0) throw std::bad_alloc{};
  allocations_left -= allocations_left > 0 ? 1 : 0;
  return std::malloc(bytes);
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocations_left == 0 ? nullptr : std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace dripgate::testing {
namespace {

/// Runs `change` with ever more memory until it succeeds, and `unchanged` after each failure.
template <class Change, class Check>
void starve(const Change& change, const Check& unchanged) {
  for (int allowed = 0;; ++allowed) {
    allocations_left = allowed;
    try {
      change();
      allocations_left = -1;
      ASSERT_GT(allowed, 0);
      return;
    } catch (const std::bad_alloc&) {
      allocations_left = -1;
      unchanged();
    }
  }
}

TEST(out_of_memory, set_policy_changes_every_key_or_none) {
  keyed_limiter<> limit{token_bucket{5, 1h, 5}};
  for (int key = 0; key < 1000; ++key) EXPECT_TRUE(limit.try_acquire(key, 2));
  const auto all_have = [&](std::uint64_t left) {
    for (int key = 0; key < 1000; ++key) ASSERT_EQ(limit.peek(key).remaining(), left);
  };
  starve([&] { limit.set_policy(sliding_log{9, 1h}); }, [&] { all_have(3); });
  all_have(7);
}

TEST_F(engine_test, a_reload_is_all_or_nothing) {
  const auto rules = [](const char* limit) {
    return std::vector{rule_of("a", limit), rule_of("b", limit, {}, by_key),
                       rule_of("c", limit, {}, by_key)};
  };
  start(rules("5/h burst 5"));
  const auto all_allow = [&](std::uint64_t count) {
    const std::shared_ptr asked = call_with({"k"});
    for (const decision& each : asked->admission.receipt().decisions())
      ASSERT_EQ(each.count(), count);
  };
  const app::rule_set_settings next{.rules = rules("9/h sliding-log")};
  starve([&] { engine->reload(next); }, [&] { all_allow(5); });
  all_allow(9);
}

}  // namespace
}  // namespace dripgate::testing
