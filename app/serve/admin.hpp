// The listener for operators: /healthz, /readyz and /metrics.
#pragma once

#include <memory>

#include "serve/worker.hpp"

namespace dripgate::app {

/// Answers one request. `current` is read on this thread, and both must outlive the task.
task<> serve_admin(tcp_socket socket, const services& shared,
                   const std::shared_ptr<const site>& current);

}  // namespace dripgate::app
