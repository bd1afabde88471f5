#include "redis/transport/network.hpp"

#include <list>

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>

#include <dripgate/error.hpp>

#include "redis/transport/router.hpp"
#include "redis/transport/store_thread.hpp"

namespace dripgate::redis::detail {
namespace {

// Nodes that disagree about a slot could pass a command back and forth.
constexpr int most_redirections = 16;

struct delivery {
  std::string command;
  urgency need;
  reply_handler handler;
  int redirections = 0;
};

class network final : public transport, public std::enable_shared_from_this<network> {
 public:
  network(location place, const asio::any_io_executor& executor, std::chrono::nanoseconds timeout)
      : thread_{executor ? nullptr : &store_thread::shared()},
        strand_{executor ? asio::any_io_executor{asio::make_strand(executor)}
                         : thread_->executor()},
        routes_{std::make_shared<router>(std::move(place), strand_, timeout)} {}

  void post(std::function<void()> action) override {
    if (thread_ != nullptr) return thread_->post(std::move(action));
    asio::post(strand_, std::move(action));
  }
  void block(const std::function<void()>& start, const std::future<void>& end) override {
    thread_ != nullptr ? thread_->block(start, end) : transport::block(start, end);
  }
  time_point now() const override { return std::chrono::steady_clock::now(); }

  void after(std::chrono::nanoseconds delay, std::function<void()> action) override {
    if (closed_) return;
    const auto timer = timers_.emplace(timers_.end(), strand_, delay);
    timer->async_wait([self = shared_from_this(), timer, action = std::move(action)](auto) {
      self->timers_.erase(timer);
      if (!self->closed_) action();
    });
  }

  void when_surveyed(urgency need, std::function<void()> action) override {
    routes_->when_surveyed(std::move(action));
    if (need == urgency::urgent) routes_->hurry();
  }
  layout current_layout() const override { return routes_->current_layout(); }
  std::uint64_t server_of(route to) const override {
    return reinterpret_cast<std::uintptr_t>(routes_->node_for(to).get());
  }

  void send(route to, std::string command, urgency need, reply_handler handler) override {
    const std::shared_ptr server = routes_->node_for(to);
    if (!server) return handler(outcome{routes_->fault()});
    deliver(server,
            std::make_shared<delivery>(delivery{std::move(command), need, std::move(handler)}));
  }

  void refresh() override { routes_->refresh(); }
  std::optional<outcome> any_fault() const override { return routes_->any_fault(); }

  void close() override {
    closed_ = true;
    for (asio::steady_timer& timer : timers_) timer.cancel();
    routes_->close();
  }

 private:
  void deliver(const std::shared_ptr<node>& server, const std::shared_ptr<delivery>& parcel) {
    server->send(parcel->command,
                 [self = shared_from_this(), server, parcel](const outcome& answer) {
                   self->on_answer(*server, parcel, answer);
                 });
    if (parcel->need == urgency::urgent) server->hurry();
  }

  /// A server redirects a command before it has run any of it, so sending it on repeats nothing.
  void on_answer(node& server, const std::shared_ptr<delivery>& parcel, const outcome& answer) {
    if (!answer.is_error_reply()) return parcel->handler(answer);
    const std::string text{text_of(*answer.reply)};
    const bool is_on_loan = answer.is_error_reply("ASK ");
    if ((is_on_loan || answer.is_error_reply("MOVED")) &&
        ++parcel->redirections <= most_redirections) {
      const std::shared_ptr next = routes_->follow(text, server);
      if (is_on_loan) next->send(command({"ASKING"}), [](const outcome& /*answer*/) {});
      return deliver(next, parcel);
    }
    if (answer.is_error_reply_about("READONLY")) {
      // A demoted primary. A new connection looks its name up again.
      server.drop(errc::store_unreachable, text);
      routes_->refresh();
      return parcel->handler({.error = errc::store_unreachable, .reason = text});
    }
    if (answer.is_error_reply_about("CROSSSLOT")) routes_->learn_of_hidden_shards();
    parcel->handler(answer);
  }

  store_thread* thread_;  // null on an executor of the user's
  asio::any_io_executor strand_;
  std::shared_ptr<router> routes_;
  std::list<asio::steady_timer> timers_;
  bool closed_ = false;
};

}  // namespace

std::shared_ptr<transport> make_network(location place, const asio::any_io_executor& executor,
                                        std::chrono::nanoseconds timeout) {
  return std::make_shared<network>(std::move(place), executor, timeout);
}

}  // namespace dripgate::redis::detail
