// job_server OVERALL_LIMIT < lines of TENANT JOBS LIMIT
// Each tenant has a limit of its own, and all take turns at one that they share. It prints the
// tenant of each job as that runs.
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include <dripgate/throttle.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  dripgate::keyed_limiter tenants{dripgate::parse_policy("0/s")};  // each job brings its tenant's
  dripgate::throttle server{
      tenants, dripgate::parse_policy(argv[1]), {.max_threads = 1, .fair = true}};

  std::vector<std::future<void>> results;
  std::string tenant;
  std::string limit;
  for (int jobs = 0; std::cin >> tenant >> jobs && std::getline(std::cin, limit);) {
    const dripgate::claim turn = tenants.claim(tenant, dripgate::parse_policy(limit));
    for (; jobs > 0; --jobs) {
      results.push_back(server.submit([tenant] { std::cout << tenant << '\n'; }, turn));
    }
  }
  for (std::future<void>& each : results) each.get();
}
