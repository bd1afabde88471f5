// login_guard REDIS_URL < lines of ACCOUNT PASSWORD
// Bans an account for an hour at its sixth guess in 15 minutes, over all processes. A guess is
// charged before it is checked, so parallel ones cannot slip through.
#include <iostream>
#include <string>

#include <dripgate/redis/limiter.hpp>

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  dripgate::redis::store store{argv[1], {.timeout = 5s}};
  dripgate::redis::limiter guesses{store, "login", dripgate::sliding_log{5, 15min}};

  for (std::string account, password; std::cin >> account >> password;) {
    if (!guesses.try_acquire_or_ban(account, 1h)) {
      std::cout << "banned\n";
    } else if (password == "right") {
      guesses.reset(account);
      std::cout << "welcome\n";
    } else {
      std::cout << "wrong\n";
    }
  }
}
