#include "help.hpp"

#include <array>

#include <fmt/format.h>

#include "config/flags.hpp"
#include "config/keys.hpp"
#include "pipe/pipe.hpp"
#include "serve/serve.hpp"
#include "watch/watch.hpp"

namespace dripgate::app {
namespace {

using cli::block;
using enum cli::block::kind;

std::string as_in_toml(key_form form, std::string_view value_name) {
  if (form == key_form::boolean) return "BOOLEAN";
  if (form == key_form::number) return std::string{value_name};
  return fmt::format(fmt::runtime(form == key_form::list ? R"(["{}"])" : R"("{}")"), value_name);
}

template <class Target>
void add_table(cli::page& page, const std::string& title, const std::string& about,
               std::span<const config_key<Target>> keys) {
  page.insert(page.end(), {{heading, title}, {paragraph, about}});
  for (const config_key<Target>& key : keys) {
    page.push_back({entry, fmt::format("{} = {}", key.name, as_in_toml(key.form, key.value_name)),
                    with_default(key.help, key.by_default)});
  }
}

block entry_for(const cli::flag& each) {
  block line{entry, each.name, each.help};
  if (!each.value_name.empty()) line.text += fmt::format(" {}", each.value_name);
  if (each.repeats) line.meaning += " It may be repeated.";
  if (!each.needs.empty()) line.meaning += fmt::format(" It needs `{}`.", each.needs);
  if (!each.variable.empty()) {
    line.meaning += fmt::format(" Without the flag, `{}` stands for it.", each.variable);
  }
  return line;
}

}  // namespace

std::span<const cli::verb> verbs() {
  static const std::array all{serve_verb(), pipe_verb(), watch_verb(), check_verb()};
  return all;
}

cli::page overview_page() {
  cli::page page{{paragraph, "dripgate is an exact, fast rate limiter."},
                 {heading, "Usage"},
                 {example, "dripgate VERB [FLAGS]"},
                 {example, "dripgate --version"},
                 {heading, "Verbs"}};
  for (const cli::verb& each : verbs()) {
    page.push_back({entry, std::string{each.name}, std::string{each.summary}});
  }
  page.insert(page.end(),
              {{entry, "help [VERB]", "List the flags of a verb, as `dripgate VERB --help` does."},
               {entry, "help config", "List the keys of the configuration file."},
               {heading, "Policies"},
               {paragraph, "A POLICY says how much may pass. Quote one that has spaces."},
               {entry, "10/s", "One every 100 ms, for pacing."},
               {entry, "10/s burst 20", "The same rate, but up to 20 at once after a quiet time."},
               {entry, "10MB/s", "The same in bytes, for `pipe`."},
               {entry, "100/min sliding-log", "At most 100 in any minute, for a quota."},
               {entry, "1000/day fixed-window", "At most 1000 in each day of UTC."},
               {entry, "100/min sliding-window", "Close to a sliding log, in constant memory."},
               {heading, "Examples"}});
  for (const cli::verb& each : verbs()) page.push_back({example, std::string{each.examples[0]}});
  return page;
}

cli::page verb_page(const cli::verb& about) {
  std::string usage = fmt::format("dripgate {}", about.name);
  for (const cli::flag& each : about.flags) usage += each.is_positional() ? ' ' + each.name : "";
  if (!about.flags.back().is_positional()) usage += " [FLAGS]";
  cli::page page{{paragraph, std::string{about.description}},
                 {heading, "Usage"},
                 {example, usage},
                 {heading, "Arguments"}};
  for (const cli::flag& each : about.flags) page.push_back(entry_for(each));
  page.push_back({heading, "Examples"});
  for (const std::string_view each : about.examples) page.push_back({example, std::string{each}});
  return page;
}

cli::page config_page() {
  cli::page page{
      {paragraph,
       "`dripgate serve --config FILE` reads a TOML file, and `dripgate check FILE` validates one. "
       "A flag overrides the key that it stands for. A DURATION is a time such as `500ms` or "
       "`2min`, and a BOOLEAN is `true` or `false`."}};
  add_table(page, "Top level", "These keys go above the first table.", top_keys());
  add_table(page, "[[rule]]",
            "A limit on the requests that match. A request must pass every rule that it matches.",
            rule_keys());
  add_table(page, "[[rule.tier]]",
            "Another limit for some keys of the rule above, which must count by a header.",
            tier_keys());
  add_table(page, "[timeouts]", "Every wait on a socket has a bound.", timeout_keys());
  return page;
}

cli::page surroundings_page() {
  return {
      {heading, "Signals"},
      {entry, "SIGHUP", "`serve` reads its file again. A bad file leaves the old rules running."},
      {entry, "SIGINT, SIGTERM",
       "`serve` finishes the requests in flight, and stops. A second one stops it at once."},
      {heading, "Environment"},
      {entry, "DRIPGATE_LISTEN", "Stands for `--listen`, if that is not given."},
      {entry, "DRIPGATE_STORE_PASSWORD", "The password for `--store`, if its URL has none."},
      {heading, "Files"},
      {entry, "/etc/dripgate/dripgate.toml",
       "The rules of the systemd service, which is off until `systemctl enable --now dripgate`."},
      {entry, "/usr/share/doc/dripgate/",
       "The manual; under /usr/local if it was installed from source."},
      {heading, "Exit status"},
      {entry, "0", "Done."},
      {entry, "1", "It failed while running."},
      {entry, "2", "Wrong usage or configuration."}};
}

}  // namespace dripgate::app
