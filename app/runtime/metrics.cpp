#include "runtime/metrics.hpp"

#include <limits>

#include <prometheus/text_serializer.h>

namespace dripgate::app {

using prometheus::MetricType;

metrics_page& metrics_page::begin(const std::string& name, const std::string& help) {
  const MetricType type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
  families_.push_back({"dripgate_" + name, help, type, {}});
  return *this;
}

void metrics_page::add_histogram(const latency_histogram& latency) {
  families_.back().type = MetricType::Histogram;
  auto& histogram = families_.back().metric.emplace_back().histogram;
  const auto& bounds = latency_histogram::bounds_in_us;
  for (std::size_t i = 0; i <= bounds.size(); ++i) {
    histogram.sample_count += static_cast<std::uint64_t>(latency.in_bucket(i));
    histogram.bucket.push_back(
        {histogram.sample_count, i < bounds.size() ? static_cast<double>(bounds.at(i)) / 1e6
                                                   : std::numeric_limits<double>::infinity()});
  }
  histogram.sample_sum = std::chrono::duration<double>{latency.sum()}.count();
}

void metrics_page::add_rules(const rule_set& rules) {
  const auto per_rule = [&](const std::string& name, const std::string& help,
                            const auto& value_of) {
    begin(name, help);
    for (const rule& one : rules.rules())
      add(std::invoke(value_of, one), {{"rule", one.spec().name}});
  };
  const auto count = [](rule::count which) {
    return [which](const rule& one) { return one.counts().total(which); };
  };
  per_rule("admitted_total", "Requests that matched the rule and were admitted.",
           count(rule::admitted));
  per_rule("refused_total", "Requests that the rule refused.", count(rule::refused));
  per_rule("would_refuse_total", "Requests that the rule's dry run would refuse.",
           count(rule::would_refuse));
  per_rule("dry_run_untried_total",
           "Requests that the rule's dry run could not ask the store about.", count(rule::untried));
  per_rule("waiting", "Requests that match the rule and wait their turn.", count(rule::waiting));
  per_rule("live_keys", "Keys in this process that are not rested.", &rule::live_keys);
  per_rule("overflow_total", "Keys that a full table has folded into its floor.",
           &rule::overflowed);
}

std::string metrics_page::text() const { return prometheus::TextSerializer{}.Serialize(families_); }

}  // namespace dripgate::app
