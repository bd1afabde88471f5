// The connection to Redis or Valkey that limiters share.
// Threads: safe from any thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <boost/asio/any_io_executor.hpp>

#include <dripgate/arguments.hpp>
#include <dripgate/clock.hpp>
#include <dripgate/error.hpp>

namespace dripgate::redis {

/// What a call gets when the store cannot answer it.
enum class on_error : std::uint8_t {
  deny,   // the error
  allow,  // an admission
  local,  // this process's share of the limit, going on from the last state that it saw
};

/// How a `store` names its keys, and how it fails.
struct store_options {
  /// Starts every key. Processes with the same prefix share their limits.
  std::string prefix = "dripgate";

  /// What a call gets when the store cannot answer it.
  on_error when_failing = on_error::deny;

  /// The longest that the store may take to answer. A call that this process held up may last
  /// a quarter longer, and 5 ms.
  std::chrono::nanoseconds timeout = std::chrono::milliseconds{100};

  /// Past this many calls in flight, a new one fails with `errc::store_overloaded`.
  std::size_t max_pending = 100'000;

  /// The longest that a refusal is repeated without asking again.
  std::chrono::nanoseconds refusal_memory = std::chrono::milliseconds{100};

  /// Runs the I/O, and has work until the store is closed. It must outlive the store and its
  /// limiters. By default, one background thread that all stores share.
  boost::asio::any_io_executor executor{};

  /// Hears once when the store fails, with the reason, and once, with no error, when it is back.
  /// It runs on the executor, and must not block.
  std::function<void(std::error_code, std::string_view reason)> on_status{};

  /// For `on_error::local`: at least this many processes share the limits. With it, a process can
  /// take its share before it has ever reached the store.
  std::uint64_t replicas = 0;

  /// Hears when another process uses the name of one of this store's limiters with another policy,
  /// as when two services have one prefix by mistake. Only stores that set it take part. It runs
  /// on the executor, and must not block.
  std::function<void(std::string_view name, std::string_view other_policy)> on_clash{};
};

namespace detail {
class client;
}

/// One server, Sentinel's primary, or a cluster. It cannot be copied or moved.
class store {
 public:
  /// Starts to connect, and from then on reconnects by itself. docs/redis.md lists the forms of
  /// `url`. A manual clock replaces Redis's own. Throws std::invalid_argument for a malformed URL,
  /// a certificate that cannot be read, or a timeout that is not above zero and within an hour.
  explicit store(text_view url, store_options options = {}, clock_ref clock = {});
  store(text_view url, manual_clock& clock) : store{url, {}, clock} {}

  store(const store&) = delete;
  store& operator=(const store&) = delete;

  /// Closes. On the default executor, it first waits for calls in flight, settlements included.
  ~store();

  /// Blocks until the first attempt to reach the store has ended, and says how it stands.
  /// Fails with the store's error, which it returns.
  std::error_code wait_until_tried();

  /// How it stands now, without waiting. Fails with the store's error, which it returns.
  std::error_code status() const;

  /// Whether calls get decisions now, from the store or from `when_failing`.
  bool can_decide() const;

  /// Calls in flight still get their answers; later ones fail with `errc::closed`.
  void close();

  /// The URL without its secrets, for logs.
  const std::string& location() const { return location_; }

  /// The same of any URL, without connecting. Throws std::invalid_argument if it is malformed.
  static std::string location_of(text_view url);

  /// How many calls the store has failed to answer, whatever `when_failing` made of them.
  std::uint64_t failures() const;

  /// The processes with this prefix that use `on_error::local`, as last counted.
  std::uint64_t processes() const;

  // For the library's own parts:

  /// Waits at most twice the timeout. Its executor must be running on another thread.
  void close_and_wait();

  /// Over any transport, such as a simulated one.
  explicit store(std::shared_ptr<detail::client> client) : client_{std::move(client)} {}

 private:
  friend class limiter;
  std::string location_;
  std::shared_ptr<detail::client> client_;
};

}  // namespace dripgate::redis
