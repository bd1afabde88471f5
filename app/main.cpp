// The command line. Exit status: 0 done, 1 failed while running, 2 wrong usage or configuration.
#include <algorithm>
#include <csignal>
#include <string>
#include <vector>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "cli/hints.hpp"
#include "cli/parse.hpp"
#include "help.hpp"
#include "usage_error.hpp"

namespace dripgate::app {
namespace {

constexpr int failed = 1;
constexpr int wrong_usage = 2;

bool asks_for_help(std::string_view word) { return word == "--help" || word == "-h"; }

/// `others` are the further words that the user could have meant.
const cli::verb& verb_named(std::string_view name, std::initializer_list<std::string_view> others) {
  const auto found = std::ranges::find(verbs(), name, &cli::verb::name);
  if (found != verbs().end()) return *found;
  std::vector<std::string_view> choices;
  for (const cli::verb& each : verbs()) choices.push_back(each.name);
  choices.insert(choices.end(), others);
  reject("{}", cli::about_unknown_verb(name, choices, verbs()));
}

cli::page help_on(std::span<const std::string> topic) {
  if (topic.empty() || topic.front() == "help" || asks_for_help(topic.front()))
    return overview_page();
  return topic.front() == "config" ? config_page()
                                   : verb_page(verb_named(topic.front(), {"config"}));
}

void run_verb(const cli::verb& chosen, const cli::arguments& given) try {
  chosen.run(given);
} catch (const std::invalid_argument&) {
  if (const auto safer = cli::about_misplaced_secret(chosen, given)) reject("{}", *safer);
  throw;
}

int run(const std::vector<std::string>& words) {
  if (words.empty()) {
    fmt::print(stderr, "{}", as_text(overview_page()));
    return wrong_usage;
  }
  const std::span rest = std::span{words}.subspan(1);
  if (words.front() == "--version") {
    fmt::print("dripgate {}\n", DRIPGATE_VERSION);
  } else if (words.front() == "help" || asks_for_help(words.front())) {
    fmt::print("{}", as_text(help_on(rest)));
  } else if (const cli::verb& chosen = verb_named(words.front(), {"help", "--version"});
             std::ranges::any_of(rest, asks_for_help)) {
    fmt::print("{}", as_text(verb_page(chosen)));
  } else {
    run_verb(chosen, cli::parse(chosen, rest, verbs()));
  }
  return 0;
}

}  // namespace
}  // namespace dripgate::app

int main(int argc, char** argv) try {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("dripgate"));
  spdlog::set_pattern("dripgate: %v");
  return dripgate::app::run({argv + 1, argv + argc});
} catch (const std::invalid_argument& fault) {
  spdlog::error("{}", fault.what());
  return dripgate::app::wrong_usage;
} catch (const std::exception& fault) {
  spdlog::error("{}", fault.what());
  return dripgate::app::failed;
}
