// A redis-server of the test's own, on a free loopback port, which ends with the test.
#pragma once

#include <hiredis/hiredis.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <dripgate/redis/limiter.hpp>

namespace dripgate::testing {

using namespace std::chrono_literals;

/// Polls for up to 20 s.
template <class Condition>
bool eventually(const Condition& holds) {
  for (int attempt = 0; attempt < 2000; ++attempt) {
    if (holds()) return true;
    std::this_thread::sleep_for(10ms);
  }
  return false;
}

class redis_server {
 public:
  explicit redis_server(bool as_cluster = false) : as_cluster_{as_cluster} { start(); }
  redis_server(const redis_server&) = delete;
  redis_server& operator=(const redis_server&) = delete;
  ~redis_server() { stop(); }

  int port() const { return port_; }
  std::string url() const { return "redis://127.0.0.1:" + std::to_string(port_); }

  void start() {
    const std::string port = std::to_string(port_);
    const std::string bus_port = std::to_string(free_port());
    std::filesystem::create_directories(folder_);
    process_ = fork();
    if (process_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      execlp("redis-server", "redis-server", "--bind", "127.0.0.1", "--port", port.c_str(),
             "--save", "", "--logfile", "/dev/null", "--dir", folder_.c_str(), "--cluster-enabled",
             as_cluster_ ? "yes" : "no", "--cluster-port", bus_port.c_str(), nullptr);
      _exit(1);
    }
    if (!eventually([this] { return run({"PING"}) == "PONG"; })) {
      throw std::runtime_error{"redis-server did not start"};
    }
  }

  void stop() {
    if (process_ == 0) return;
    kill(process_, SIGKILL);
    waitpid(std::exchange(process_, 0), nullptr, 0);
    std::filesystem::remove_all(folder_);
  }

  void signal(int number) const { kill(process_, number); }

  /// The reply as text; of an array, its first element.
  std::string run(const std::vector<std::string>& words) const {
    const std::unique_ptr<redisContext, void (*)(redisContext*)> link{
        redisConnect("127.0.0.1", port_), redisFree};
    std::vector<const char*> starts;
    std::vector<std::size_t> lengths;
    for (const std::string& word : words) {
      starts.push_back(word.data());
      lengths.push_back(word.size());
    }
    const std::unique_ptr<void, void (*)(void*)> owned{
        redisCommandArgv(link.get(), static_cast<int>(words.size()), starts.data(), lengths.data()),
        freeReplyObject};
    const auto* reply = static_cast<const redisReply*>(owned.get());
    if (reply != nullptr && reply->elements > 0) reply = *reply->element;
    if (reply != nullptr && reply->type == REDIS_REPLY_INTEGER)
      return std::to_string(reply->integer);
    return reply == nullptr || reply->str == nullptr ? "" : std::string{reply->str, reply->len};
  }

  int script_calls() const {
    const std::string statistics = run({"INFO", "commandstats"});
    const std::string label = "cmdstat_evalsha:calls=";
    const std::size_t found = statistics.find(label);
    return found == std::string::npos ? 0 : std::stoi(statistics.substr(found + label.size()));
  }

 private:
  static int free_port() {
    boost::asio::io_context io;
    const boost::asio::ip::tcp::acceptor probe{io, {boost::asio::ip::address_v4::loopback(), 0}};
    return probe.local_endpoint().port();
  }

  bool as_cluster_;
  int port_ = free_port();
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("dripgate-redis-" + std::to_string(port_));
  pid_t process_ = 0;
};

}  // namespace dripgate::testing
