// The counts in Prometheus's text format. The only label is a rule's name or a fixed word.
#pragma once

#include <string>

#include "serve/worker.hpp"

namespace dripgate::app {

std::string metrics_text(const services& shared, const site& current);

}  // namespace dripgate::app
