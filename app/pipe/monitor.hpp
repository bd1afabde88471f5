// A thread beside the copy. It draws the progress, and ends the process when the output closes or
// a signal comes, since the copy may then be in the middle of a long wait or read.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

namespace dripgate::app {

class monitor {
 public:
  /// Make it before any other thread, so that all of them leave the signals to it.
  monitor(bool counts_bytes, bool samples);

  /// From the copying thread.
  void count(std::uint64_t bytes, std::uint64_t passed, std::uint64_t dropped);

  /// Reports, and ends the process: quietly, or by `signal` if that is not zero.
  [[noreturn]] void finish(int signal = 0);

 private:
  void watch(int signals);
  std::string progress_line() const;

  bool counts_bytes_;
  bool samples_;
  bool shows_progress_;
  std::uint64_t input_size_ = 0;  // zero unless the input is a file
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();

  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::uint64_t> passed_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::mutex terminal_;
};

}  // namespace dripgate::app
