// The verb `watch`: a web page that reads a Kafka topic at a rate that the viewer chooses.
#pragma once

#include <string>
#include <vector>

#include "cli/verb.hpp"

namespace dripgate::app {

struct watch_flags {
  std::string brokers;
  bool demo = false;
  std::string file;
  std::vector<std::string> settings;  // each NAME=VALUE
  std::string listen;
  std::string limit;
};

cli::verb watch_verb();

/// Runs until SIGINT or SIGTERM.
void watch(const watch_flags& flags);

}  // namespace dripgate::app
