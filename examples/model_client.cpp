// model_client URL WINDOW MARGIN < prompts
// Sends each line to a language-model API that allows 500 requests and 90,000 tokens in any
// WINDOW, such as 1min. The vendor counts a call when it arrives, a little after it is charged
// here, so the client's own window is longer by MARGIN, such as 500ms.
#include <httplib.h>

#include <iostream>
#include <string>
#include <vector>

#include <dripgate/throttle.hpp>

namespace {

constexpr std::uint64_t longest_answer = 400;

std::string complete(dripgate::throttle& vendor, const std::string& url,
                     const std::string& prompt) {
  while (true) {
    dripgate::receipt estimate = vendor.reserve({1, prompt.size() + longest_answer});
    const httplib::Result reply = httplib::Client{url}.Post("/complete", prompt, "text/plain");
    if (!reply) throw std::runtime_error{"the API cannot be reached"};
    if (reply->status != 429) {
      estimate.settle({1, std::stoull(reply->get_header_value("X-Tokens-Used"))});
      return reply->body;
    }
    vendor.pause_for(std::chrono::seconds{std::stoi(reply->get_header_value("Retry-After"))});
    estimate.settle({1, 0});
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto window = dripgate::parse_duration(argv[2]) + dripgate::parse_duration(argv[3]);
  dripgate::throttle vendor{dripgate::sliding_log{500, window},
                            dripgate::sliding_log{90'000, window}};

  dripgate::throttle pool{dripgate::token_bucket::unlimited(), {.max_threads = 8}};
  std::vector<std::future<std::string>> answers;
  for (std::string prompt; std::getline(std::cin, prompt);) {
    answers.push_back(pool.submit([&, prompt] { return complete(vendor, argv[1], prompt); }));
  }
  for (auto& answer : answers) std::cout << answer.get() << '\n';
}
