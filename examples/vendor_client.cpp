// vendor_client REDIS_URL VENDOR_URL < lines of PATH
// Keeps at most eight calls in flight to a vendor, over all processes. Those whose path starts with
// /interactive go first.
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include <httplib.h>

#include <dripgate/redis/limiter.hpp>
#include <dripgate/throttle.hpp>

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  dripgate::redis::store store{argv[1], {.timeout = 5s}};
  dripgate::redis::limiter places{store, "vendor", dripgate::in_flight{8}};
  dripgate::throttle vendor{places};

  std::vector<std::future<std::string>> answers;
  for (std::string path; std::getline(std::cin, path);) {
    const auto call = [path, url = argv[2]] {
      const httplib::Result reply = httplib::Client{url}.Get(path);
      return reply ? reply->body : "failed";
    };
    const int priority = path.starts_with("/interactive") ? 1 : 0;
    answers.push_back(vendor.submit(call, dripgate::demand{}.with_priority(priority)));
  }
  for (std::future<std::string>& each : answers) std::cout << each.get() << '\n';
}
