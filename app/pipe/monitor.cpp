#include "pipe/monitor.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <thread>

#include <fmt/format.h>

namespace dripgate::app {
namespace {

constexpr int redraw_ms = 200;

sigset_t ending_signals() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  sigaddset(&set, SIGTERM);
  return set;
}

std::string in_bytes(double bytes) {
  constexpr std::array units{"B", "kB", "MB", "GB", "TB"};
  std::size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.1f} {}", bytes, units.at(unit));
}

}  // namespace

monitor::monitor(bool counts_bytes, bool samples)
    : counts_bytes_{counts_bytes},
      samples_{samples},
      shows_progress_{isatty(STDERR_FILENO) != 0 && isatty(STDOUT_FILENO) == 0} {
  if (struct stat input{}; fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode)) {
    input_size_ = static_cast<std::uint64_t>(
        std::max<off_t>(input.st_size - lseek(STDIN_FILENO, 0, SEEK_CUR), 0));
  }
  const sigset_t set = ending_signals();
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  std::thread{[this, signals = signalfd(-1, &set, SFD_CLOEXEC)] { watch(signals); }}.detach();
}

void monitor::count(std::uint64_t bytes, std::uint64_t passed, std::uint64_t dropped) {
  bytes_ += bytes;
  passed_ += passed;
  dropped_ += dropped;
}

void monitor::watch(int signals) {
  // With no events asked for, the output is ready only once its reader has gone.
  std::array<pollfd, 2> watched{{{STDOUT_FILENO, 0, 0}, {signals, POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), shows_progress_ ? redraw_ms : -1) <= 0) {
    const std::lock_guard hold{terminal_};
    if (shows_progress_) fmt::print(stderr, "\r{}\033[K", progress_line());
  }
  signalfd_siginfo caught{};
  const bool by_signal = watched[1].revents != 0 && read(signals, &caught, sizeof caught) > 0;
  finish(by_signal ? static_cast<int>(caught.ssi_signo) : 0);
}

std::string monitor::progress_line() const {
  const double seconds =
      std::chrono::duration<double>{std::chrono::steady_clock::now() - started_}.count();
  const auto bytes = static_cast<double>(bytes_);
  std::string line = counts_bytes_
                         ? fmt::format("{}, {}/s", in_bytes(bytes), in_bytes(bytes / seconds))
                         : fmt::format("{} lines, {:.1f}/s", passed_.load(),
                                       static_cast<double>(passed_) / seconds);
  if (bytes > 0 && bytes_ < input_size_) {
    const auto left =
        static_cast<std::uint64_t>((static_cast<double>(input_size_) - bytes) * seconds / bytes);
    line += fmt::format(", {}:{:02}:{:02} left", left / 3600, left / 60 % 60, left % 60);
  }
  return line;
}

void monitor::finish(int signal) {
  terminal_.lock();  // for good: of two threads that end the process, one reports
  if (shows_progress_) fmt::print(stderr, "\r{}\033[K\n", progress_line());
  if (samples_)
    fmt::print(stderr, "dripgate: dropped {} of {} lines\n", dropped_.load(), dropped_ + passed_);
  if (signal != 0) {
    const sigset_t set = ending_signals();
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
    std::ignore = raise(signal);
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace dripgate::app
