#include "cli/parse.hpp"

#include <cstdlib>

#include <CLI/CLI.hpp>

#include "cli/hints.hpp"
#include "usage_error.hpp"

namespace dripgate::app::cli {
namespace {

void declare(CLI::App& parser, const flag& each, std::vector<std::string>& values) {
  if (each.value_name.empty() && !each.is_positional()) {
    parser.add_flag_callback(each.name, [&values] { values = {"true"}; });
  } else if (each.repeats) {
    parser.add_option(each.name, values)->type_name(std::string{each.value_name});
  } else {
    const auto keep = [&values](const std::string& text) { values = {text}; };
    parser.add_option_function<std::string>(each.name, keep)
        ->type_name(std::string{each.value_name});
  }
}

/// CLI11 would take the next flag for a missing value, as after an empty shell variable.
void check_values(const verb& chosen, std::span<const std::string> words) {
  for (const flag& each : chosen.flags) {
    if (each.value_name.empty()) continue;
    int uses = 0;
    for (std::size_t i = 0; i < words.size(); ++i) {
      uses += words[i] == each.name || words[i].starts_with(each.name + '=') ? 1 : 0;
      if (words[i] == each.name && (i + 1 == words.size() || words[i + 1].starts_with("--"))) {
        reject("{0} has no value: write {0} {1}", each.name, each.value_name);
      }
    }
    if (uses > 1 && !each.repeats) reject("{} is given more than once; remove one", each.name);
  }
}

void check_together(const verb& chosen, const arguments& given) {
  for (const flag& each : chosen.flags) {
    if (!given.has(each.name)) {
      if (!each.is_positional()) continue;
      reject("{} needs a {}, as in: {}", chosen.name, each.name, chosen.examples.front());
    }
    if (!each.needs.empty() && !given.has(std::string{each.needs})) {
      reject("{} needs {} too", each.name, each.needs);
    }
    if (given.has(std::string{each.excludes})) {
      reject("{} and {} exclude each other; remove one", each.name, each.excludes);
    }
  }
}

}  // namespace

arguments parse(const verb& chosen, std::span<const std::string> words, std::span<const verb> all) {
  check_values(chosen, words);
  arguments given;
  CLI::App parser;
  parser.set_help_flag();
  parser.allow_extras();
  for (const flag& each : chosen.flags) declare(parser, each, given[each.name]);
  try {
    parser.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& fault) {
    reject("{}; see dripgate {} --help", fault.what(), chosen.name);
  }
  std::vector strays = parser.remaining();
  std::erase(strays, "--");
  if (!strays.empty()) reject("{}", about_stray_word(chosen, words, strays.front(), all));

  for (const flag& each : chosen.flags) {
    const char* const value = secure_getenv(std::string{each.variable}.c_str());
    if (!given.has(each.name) && value != nullptr && *value != '\0') given[each.name] = {value};
  }
  check_together(chosen, given);
  return given;
}

}  // namespace dripgate::app::cli
