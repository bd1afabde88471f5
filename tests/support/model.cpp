#include "model.hpp"

#include <algorithm>
#include <map>

#include <boost/multiprecision/cpp_int.hpp>

namespace dripgate::testing {
namespace {

namespace mp = boost::multiprecision;
using fraction = mp::number<mp::cpp_rational_backend, mp::et_off>;

std::uint64_t whole_units(const fraction& room) {
  return room < 0 ? 0 : (numerator(room) / denominator(room)).convert_to<std::uint64_t>();
}

/// A level of tokens, which rises at the rate until it reaches the burst.
class bucket_model final : public model {
 public:
  explicit bucket_model(const token_bucket& policy)
      : per_ns_{policy.count(), policy.period().count()}, burst_{policy.burst()}, level_{burst_} {}

  std::uint64_t remaining(instant time) const override { return whole_units(level(time)); }
  bool rested(instant time) const override { return level(time) == burst_; }
  void take(instant time, std::uint64_t cost) override { add(time, -fraction{cost}); }

  void settle(instant time, const settlement& correction) override {
    const fraction unused = fraction{correction.estimate} - correction.actual;
    const fraction refund = unused - (per_ns_ * (time - correction.at).count());
    add(time, unused < 0 ? unused : std::max(refund, fraction{0}));
  }

 private:
  fraction level(instant time) const {
    return std::min(burst_, level_ + (per_ns_ * (time - changed_).count()));
  }
  void add(instant time, const fraction& tokens) {
    level_ = std::min(burst_, level(time) + tokens);
    changed_ = time;
  }

  fraction per_ns_;
  fraction burst_;
  fraction level_;
  instant changed_;
};

/// Every call ever made, each with a weight that depends on its age.
class window_model final : public model {
 public:
  explicit window_model(const any_policy& policy) : policy_{policy} {}

  std::uint64_t remaining(instant time) const override {
    return whole_units(policy_.count() - load(time));
  }
  bool rested(instant time) const override { return load(time) == 0; }
  void take(instant time, std::uint64_t cost) override { calls_[time] += cost; }
  void settle(instant /*time*/, const settlement& correction) override {
    calls_[correction.at] += correction.actual - correction.estimate;
  }

 private:
  /// By walking the days.
  static instant edge_before(instant time, calendar_unit unit) {
    using namespace std::chrono;
    sys_days day = floor<days>(time);
    const auto is_edge = [&] {
      return unit == calendar_unit::week ? weekday{day} == Monday : year_month_day{day}.day() == 1d;
    };
    while (unit != calendar_unit::day && !is_edge()) --day;
    return day;
  }

  fraction weight(instant call, instant time) const {
    if (const auto* const quota = policy_.get_if<calendar_quota>()) {
      return call >= edge_before(time, quota->unit()) ? 1 : 0;
    }
    const std::chrono::nanoseconds period = policy_.period();
    if (policy_.name() == sliding_log::name) return time - call < period ? 1 : 0;
    const auto windows_ago =
        (time.time_since_epoch() / period) - (call.time_since_epoch() / period);
    if (windows_ago == 0) return 1;
    if (windows_ago > 1 || policy_.name() == fixed_window::name) return 0;
    return 1 - fraction{(time.time_since_epoch() % period).count(), period.count()};
  }

  fraction load(instant time) const {
    fraction sum = 0;
    for (const auto& [call, cost] : calls_) {
      if (time - call < 2 * policy_.period()) sum += weight(call, time) * cost;
    }
    return sum;
  }

  any_policy policy_;
  std::map<instant, std::uint64_t> calls_;
};

}  // namespace

std::unique_ptr<model> model::of(const any_policy& policy) {
  if (const auto* bucket = policy.get_if<token_bucket>()) {
    return std::make_unique<bucket_model>(*bucket);
  }
  return std::make_unique<window_model>(policy);
}

}  // namespace dripgate::testing
