// The public calls that have no peer, so that a slow one shows.
#include <dripgate/dripgate.hpp>
#include <dripgate/http/limit.hpp>

#include "measure.hpp"

using namespace std::chrono_literals;

namespace {

class proxied_request final : public dripgate::http::request_view {
 public:
  dripgate::http::address peer() const override { return peer_; }
  std::vector<std::string_view> header_lines(std::string_view /*name*/) const override {
    return {"192.0.2.1, 2001:db8::7"};
  }
  std::string_view method() const override { return "GET"; }
  std::string_view target() const override { return "/"; }

 private:
  dripgate::http::address peer_ = dripgate::http::address::parse("10.0.0.1").value();
};

template <class Call>
void measure(const std::string& name, Call call, std::size_t calls = 2'000'000) {
  bench::report(name, bench::time_each(calls, call));
}

bool settled(dripgate::receipt estimate) {
  estimate.settle(1);
  return true;
}

void measure_changes(const dripgate::any_policy& roomy) {
  const auto other = [](std::size_t i) { return dripgate::token_bucket{1 + i, 24h}; };
  dripgate::limiter one{roomy};
  measure("set_policy", [&](std::size_t i) { return one.set_policy(other(i)), true; });
  for (const std::size_t keys : {1000U, 1'000'000U}) {
    dripgate::keyed_limiter<> many{other(0)};
    for (std::size_t key = 0; key < keys; ++key) bench::keep(!many.try_acquire(key));
    const std::string size = ", " + std::to_string(keys) + " keys";
    measure(
        "set_policy" + size, [&](std::size_t i) { return many.set_policy(other(i + 1)), true; },
        10);
    measure("live_keys" + size, [&](std::size_t) { return many.live_keys(); }, 10);
    measure("reset" + size, [&](std::size_t i) { return many.reset(i % keys), true; });
  }
}

}  // namespace

int main() {
  const dripgate::any_policy roomy = dripgate::parse_policy("1M/s burst 1G");
  dripgate::limiter one{roomy};
  dripgate::keyed_limiter many{roomy};
  dripgate::limiter log{dripgate::sliding_log{dripgate::max_count, 10ms}};
  dripgate::sampler thin{1s};
  const std::string long_key(1 << 20, 'k');
  const dripgate::http::by_address client{.trusted_proxies = {"10.0.0.0/8"}};
  const proxied_request request;
  dripgate::http::verdict result;

  measure(
      "parse_policy",
      [](std::size_t) { return dripgate::parse_policy("100 per 5 minutes burst 20").count(); },
      100'000);
  measure("to_string", [&](std::size_t) { return to_string(roomy).size(); });
  measure("default_clock::now",
          [](std::size_t) { return dripgate::default_clock::now() > dripgate::instant{}; });
  measure("peek", [&](std::size_t) { return one.peek(); });
  measure("try_acquire, then remaining",
          [&](std::size_t) { return one.try_acquire().remaining(); });
  measure(
      "try_acquire, a key of 1 MiB",
      [&](std::size_t i) { return many.try_acquire(std::string_view{long_key}.substr(i % 2)); },
      2000);
  measure("try_acquire_all of 2",
          [&](std::size_t i) { return try_acquire_all(many.claim(i % 1000), one.claim()); });
  measure(
      "try_acquire_all of 20",
      [&](std::size_t) {
        std::array<dripgate::claim, 20> claims;
        for (std::size_t key = 0; key < claims.size(); ++key) claims.at(key) = many.claim(key);
        return try_acquire_all(claims);
      },
      200'000);
  measure("try_reserve and settle", [&](std::size_t) { return settled(one.try_reserve(4)); });
  measure("try_reserve and settle, a long log",
          [&](std::size_t) { return settled(log.try_reserve(4)); });
  measure("try_sample", [&](std::size_t) { return thin.try_sample(); });
  measure("by_address behind a proxy", [&](std::size_t) { return client(request).size(); });
  measure("decision to headers", [&](std::size_t) {
    result.clear();
    result.add(one.try_acquire(), "default");
    return result.admitted();
  });
  measure_changes(roomy);
}
