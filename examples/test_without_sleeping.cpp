// Tests an hour of throttled code in no time, on the manual clock.
#include <iostream>
#include <vector>

#include <dripgate/throttle.hpp>

using namespace std::chrono_literals;

namespace {

/// The code under test. It takes any throttle, and so knows nothing of clocks.
void send_all(dripgate::throttle& pace, int letters, std::vector<int>& sent) {
  for (int letter = 0; letter < letters; ++letter) {
    pace.async_acquire(1, [&sent, letter](boost::system::error_code error) {
      if (!error) sent.push_back(letter);
    });
  }
}

}  // namespace

int main() {
  boost::asio::io_context io;
  dripgate::manual_clock clock;
  dripgate::throttle pace{
      dripgate::token_bucket{1, 1min, 5}, {.executor = io.get_executor()}, clock};
  std::vector<int> sent;
  send_all(pace, 100, sent);

  const auto sent_after = [&](std::chrono::seconds span) {
    clock.advance(span);
    io.poll();
    return sent.size();
  };
  const bool passed =
      sent_after(0s) == 5 && sent_after(59s) == 5 && sent_after(1s) == 6 && sent_after(1h) == 66;
  std::cout << (passed ? "passed\n" : "failed\n");
  return passed ? 0 : 1;
}
