// Counts in Prometheus's text format. The only label is a rule's name or a fixed word.
#pragma once

#include <string>
#include <vector>

#include <prometheus/metric_family.h>

#include "engine/rule_set.hpp"
#include "runtime/latency_histogram.hpp"

namespace dripgate::app {

class metrics_page {
 public:
  using labels = std::vector<prometheus::ClientMetric::Label>;

  /// Begins a metric. By Prometheus's convention, it is a counter if its name ends in _total.
  metrics_page& begin(const std::string& name, const std::string& help);

  /// Adds a value to the last one.
  template <class Number>
  metrics_page& add(Number value, labels of = {}) {
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.label = std::move(of);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
    return *this;
  }
  void add_histogram(const latency_histogram& latency);

  void add_rules(const rule_set& rules);

  std::string text() const;

 private:
  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace dripgate::app
