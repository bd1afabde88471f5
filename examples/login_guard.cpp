// login_guard REDIS_URL < lines of ACCOUNT ADDRESS PASSWORD
// Allows 5 failed logins an hour for each account and 20 for each address, over all processes.
// An attempt is charged first and refunded if it succeeds, so parallel guesses cannot slip through.
#include <iostream>
#include <string>

#include <dripgate/redis/limiter.hpp>

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  dripgate::redis::store store{argv[1], {.timeout = 5s}};
  // The group keeps both in one slot, should the store be a cluster.
  dripgate::redis::limiter accounts{
      store, "account", dripgate::sliding_log{5, 1h}, {.group = "login"}};
  dripgate::redis::limiter addresses{
      store, "address", dripgate::sliding_log{20, 1h}, {.group = "login"}};

  for (std::string account, address, password; std::cin >> account >> address >> password;) {
    dripgate::receipt attempt = try_reserve_all(accounts.claim(account), addresses.claim(address));
    if (!attempt) {
      std::cout << (attempt.refused_by() == 0 ? "account" : "address") << "-locked\n";
    } else if (password == "right") {
      attempt.settle({0, 0});
      std::cout << "welcome\n";
    } else {
      std::cout << "wrong\n";
    }
  }
}
