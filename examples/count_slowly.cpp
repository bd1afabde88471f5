// Prints ten numbers at once and then one a second. No thread is blocked while it waits.
#include <iostream>

#include <boost/asio/detached.hpp>

#include <dripgate/throttle.hpp>

namespace asio = boost::asio;
using namespace std::chrono_literals;

namespace {

asio::awaitable<void> count(dripgate::throttle& pace) {
  auto print = pace.wrap([](int number) { std::cout << number << '\n' << std::flush; });
  for (int number = 1; number <= 1000; ++number) co_await print(number);
}

}  // namespace

int main() {
  asio::io_context io;
  dripgate::throttle pace{dripgate::token_bucket{1, 1s, 10}, {.executor = io.get_executor()}};
  asio::co_spawn(io, count(pace), asio::detached);
  io.run();
}
