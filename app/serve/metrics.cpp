#include "serve/metrics.hpp"

#include <limits>

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace dripgate::app {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;

/// Prometheus's convention: a counter's name ends in _total.
MetricFamily family(const std::string& name, const std::string& help) {
  using prometheus::MetricType;
  return {"dripgate_" + name,
          help,
          name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge,
          {}};
}

template <class Number>
void add(MetricFamily& to, Number value, std::vector<ClientMetric::Label> labels = {}) {
  ClientMetric& metric = to.metric.emplace_back();
  metric.label = std::move(labels);
  metric.counter.value = metric.gauge.value = static_cast<double>(value);
}

MetricFamily latency_family(const latency_histogram& latency) {
  MetricFamily result = family("request_duration_seconds",
                               "From a request's head to its response's, waits included.");
  result.type = prometheus::MetricType::Histogram;
  ClientMetric::Histogram& histogram = result.metric.emplace_back().histogram;
  const auto& bounds = latency_histogram::bounds_in_us;
  for (std::size_t i = 0; i <= bounds.size(); ++i) {
    histogram.sample_count += static_cast<std::uint64_t>(latency.in_bucket(i));
    histogram.bucket.push_back(
        {histogram.sample_count, i < bounds.size() ? static_cast<double>(bounds.at(i)) / 1e6
                                                   : std::numeric_limits<double>::infinity()});
  }
  histogram.sample_sum = std::chrono::duration<double>{latency.sum()}.count();
  return result;
}

}  // namespace

std::string metrics_text(const services& shared, const site& current) {
  std::vector<MetricFamily> all;
  const auto per_rule = [&](const std::string& name, const std::string& help,
                            const auto& value_of) {
    MetricFamily& each = all.emplace_back(family(name, help));
    for (const rule& one : current.rules())
      add(each, std::invoke(value_of, one), {{"rule", one.spec().name}});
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
  per_rule("overflow_total", "Calls that found the rule's key table full.", &rule::overflowed);

  add(all.emplace_back(family("connections", "Open connections from clients.")),
      shared.connections.load());
  add(all.emplace_back(family("store_errors_total", "Calls that the store did not answer.")),
      shared.store ? shared.store->failures() : 0);
  MetricFamily& faults =
      all.emplace_back(family("upstream_errors_total", "Requests that the upstream failed."));
  add(faults, shared.upstream_faults.total(services::unreachable), {{"kind", "failed"}});
  add(faults, shared.upstream_faults.total(services::silent), {{"kind", "timeout"}});
  all.push_back(latency_family(shared.latency));
  return prometheus::TextSerializer{}.Serialize(all);
}

}  // namespace dripgate::app
