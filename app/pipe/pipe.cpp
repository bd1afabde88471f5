#include "pipe/pipe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <vector>

#include <spdlog/spdlog.h>

#include <dripgate/redis/limiter.hpp>
#include <dripgate/throttle.hpp>

#include "config/flags.hpp"
#include "pipe/monitor.hpp"
#include "runtime/open_store.hpp"
#include "usage_error.hpp"

namespace dripgate::app {
namespace {

/// All that is read ahead of what has passed.
constexpr std::size_t buffer_bytes = std::size_t{256} * 1024;

/// Runs a read or a write, and waits where another process made the descriptor non-blocking.
template <class Transfer>
ssize_t when_ready(int descriptor, short event, const Transfer& transfer) {
  while (true) {
    const ssize_t bytes = transfer();
    if (bytes >= 0 || (errno != EINTR && errno != EAGAIN)) return bytes;
    pollfd awaited{descriptor, event, 0};
    poll(&awaited, 1, -1);
  }
}

/// About a millisecond's worth.
std::uint64_t slice_of(const any_policy& policy) {
  if (policy.is_unlimited()) return buffer_bytes;
  const double bytes =
      static_cast<double>(policy.count()) * (1ms / std::chrono::duration<double>{policy.period()});
  return static_cast<std::uint64_t>(std::clamp(bytes, 1.0, static_cast<double>(max_count) / 8));
}

/// A fault of the store, as opposed to one of this limit's own.
bool may_pass(std::error_code fault) {
  return fault.category() == error_category() && fault != errc::store_state_unreadable &&
         fault != errc::cost_never_fits;
}

class copier {
 public:
  copier(gate& limit, bool is_shared, const pipe_flags& flags, monitor& progress)
      : pace_{limit},
        wanted_{limit.claim(flags.key)},
        is_shared_{is_shared},
        samples_{flags.sample},
        progress_{progress} {}

  /// A line is charged at its first byte, so one of any length needs no more memory.
  void copy_lines() {
    bool at_line_start = true;
    bool keeps_line = true;
    while (refill()) {
      while (!unseen_.empty()) {
        if (at_line_start) {
          keeps_line = take(1);
          ++(keeps_line ? passed_ : dropped_);
        }
        const std::size_t newline = unseen_.find('\n');
        at_line_start = newline != std::string_view::npos;
        advance(at_line_start ? newline + 1 : unseen_.size(), keeps_line);
      }
    }
  }

  void copy_bytes(std::uint64_t slice) {
    while (refill()) {
      while (!unseen_.empty()) {
        const std::size_t bytes = std::min<std::size_t>(slice, unseen_.size());
        advance(bytes, take(bytes));
      }
    }
  }

 private:
  /// While a shared store is failing, a sample is dropped and a wait goes on.
  bool take(std::uint64_t cost) {
    wanted_.cost = cost;
    while (true) {
      try {
        return samples_ ? take_if_free() : take_in_turn();
      } catch (const std::system_error& fault) {
        if (!may_pass(fault.code())) throw;
        if (samples_) return false;
        std::this_thread::sleep_for(100ms);
      }
    }
  }

  bool take_if_free() { return static_cast<bool>(try_acquire_all(wanted_)); }

  bool take_in_turn() {
    if (is_shared_ || !pace_.try_acquire_for(wanted_, 0s)) {
      flush();
      pace_.acquire(wanted_);
    }
    return true;
  }

  void advance(std::size_t bytes, bool keep) {
    if (keep) due_ += unseen_.substr(0, bytes);
    unseen_.remove_prefix(bytes);
    seen_ += bytes;
  }

  void flush() {
    progress_.count(std::exchange(seen_, 0), std::exchange(passed_, 0), std::exchange(dropped_, 0));
    for (std::string_view rest = due_; !rest.empty();) {
      const ssize_t sent = when_ready(
          STDOUT_FILENO, POLLOUT, [&] { return write(STDOUT_FILENO, rest.data(), rest.size()); });
      if (sent < 0 && errno == EPIPE) progress_.finish();
      if (sent < 0)
        throw std::system_error{errno, std::generic_category(), "cannot write the output"};
      rest.remove_prefix(static_cast<std::size_t>(sent));
    }
    due_.clear();
  }

  bool refill() {
    flush();
    const ssize_t got = when_ready(
        STDIN_FILENO, POLLIN, [&] { return read(STDIN_FILENO, buffer_.data(), buffer_.size()); });
    if (got < 0) throw std::system_error{errno, std::generic_category(), "cannot read the input"};
    unseen_ = {buffer_.data(), static_cast<std::size_t>(got)};
    return got > 0;
  }

  throttle pace_;
  claim wanted_;
  bool is_shared_;  // so that any ask takes time, during which no output may lie waiting
  bool samples_;
  monitor& progress_;

  std::vector<char> buffer_ = std::vector<char>(buffer_bytes);
  std::string_view unseen_;
  std::string due_;
  std::uint64_t seen_ = 0;
  std::uint64_t passed_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace

void pipe(const pipe_flags& flags) {
  if (fcntl(STDIN_FILENO, F_GETFD) < 0 || fcntl(STDOUT_FILENO, F_GETFD) < 0) {
    reject("pipe needs an open standard input and output");
  }
  const any_policy typed = parse_policy(flags.policy);
  if (typed.counts_places()) reject("pipe takes a rate, such as 10/s, and no limit in flight");
  if (flags.sample && typed.counts_bytes())
    reject("--sample drops lines: give a rate in lines, such as 10/s");
  if (!flags.sample && typed.largest_cost() == 0)
    reject("nothing could ever pass {}; raise the rate", to_string(typed));
  const store_settings shared = load_settings({.overrides = flags.store}).fixed.store;

  // Static, since its thread runs until the process ends.
  static monitor progress{typed.counts_bytes(), flags.sample};
  const std::unique_ptr store = open_store(shared);
  // A shared limit has no slack for late timers, so there the burst has to cover them.
  const any_policy policy = with_burst_for_bytes(typed, store ? 4ms : 1ms);
  std::unique_ptr<gate> limit = std::make_unique<limiter<>>(policy);
  if (store) {
    spdlog::info("sharing the limit through {}, with the prefix {:?}", store->location(),
                 shared.prefix);
    limit = std::make_unique<redis::limiter>(*store, typed.counts_bytes() ? "pipe-bytes" : "pipe",
                                             policy, redis::limiter_options{.max_keys = 1});
  }

  copier copy{*limit, store != nullptr, flags, progress};
  if (typed.counts_bytes()) {
    copy.copy_bytes(std::min(slice_of(policy), policy.largest_cost()));
  } else {
    copy.copy_lines();
  }
  progress.finish();
}

}  // namespace dripgate::app
