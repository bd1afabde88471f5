// The verb `pipe`: standard input to standard output, at a set rate.
#pragma once

#include <map>
#include <string>

#include "cli/verb.hpp"

namespace dripgate::app {

struct pipe_flags {
  std::string policy;
  bool sample = false;
  std::string key;
  std::map<std::string, std::string> store;  // by the names of the settings
};

cli::verb pipe_verb();

void pipe(const pipe_flags& flags);

}  // namespace dripgate::app
