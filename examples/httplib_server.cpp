// httplib_server PORT: a cpp-httplib server with one shared limit on /, and tiers on /api.
#include <map>
#include <string>

#include <dripgate/dripgate.hpp>
#include <dripgate/http/httplib.hpp>

namespace http = dripgate::http;
using namespace std::chrono_literals;

namespace {

void hello(const httplib::Request& /*request*/, httplib::Response& response) {
  response.set_content("hello !", "text/plain");
}

class tiers {
 public:
  /// Chooses the limiter, the key and the cost.
  http::charges operator()(const http::request_view& request) {
    if (request.target() == "/api/health") return http::exempt();
    const std::uint64_t cost = request.method() == "POST" ? 5 : 1;
    const auto account = accounts_.find(http::by_header{"X-Api-Key"}.value(request));
    if (account != accounts_.end()) return {paid_.claim(account->second, cost), "paid"};
    // An unknown key may be invented, so it earns no allowance of its own.
    return {free_.claim(http::by_address{}(request), cost), "free"};
  }

 private:
  std::map<std::string_view, int> accounts_{{"paid-key", 1}};
  dripgate::keyed_limiter<dripgate::sliding_log> free_{{10, 1min}};
  dripgate::keyed_limiter<dripgate::sliding_log> paid_{{1000, 1min}};
};

}  // namespace

int main(int argc, char** argv) {
  dripgate::limiter twice_a_minute{dripgate::sliding_log{2, 1min}};
  tiers plans;

  httplib::Server server;
  server.Get("/", http::limit(twice_a_minute, hello));
  server.Get("/api/.*", http::limit(std::ref(plans), hello));
  server.Post("/api/.*", http::limit(std::ref(plans), hello));
  return server.listen("127.0.0.1", argc > 1 ? std::stoi(argv[1]) : 8080) ? 0 : 1;
}
