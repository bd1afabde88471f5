// The command line. Exit status: 0 done, 1 failed while running, 2 wrong usage or configuration.
#include <algorithm>
#include <csignal>
#include <map>
#include <string>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <CLI/CLI.hpp>

#include "config/config_file.hpp"
#include "pipe/pipe.hpp"
#include "serve/serve.hpp"
#include "usage_error.hpp"
#include "watch/watch.hpp"

namespace dripgate::app {
namespace {

constexpr int failed = 1;
constexpr int wrong_usage = 2;

using overrides = std::map<std::string, std::string>;

/// A flag that stands for the file's key of the same name.
CLI::Option* add_setting(CLI::App& verb, overrides& into, const std::string& flag,
                         const std::string& value_name, const std::string& help) {
  std::string key = flag.substr(2);
  std::ranges::replace(key, '-', '_');
  const auto keep = [&into, key](const std::string& text) { into[key] = text; };
  return verb.add_option_function<std::string>(flag, keep, help)->type_name(value_name);
}

CLI::Option* add_store_settings(CLI::App& verb, overrides& into) {
  CLI::Option* const store =
      add_setting(verb, into, "--store", "URL", "Share limits through Redis or Valkey");
  add_setting(verb, into, "--store-prefix", "NAME", "Starts every key in the store (dripgate)");
  add_setting(verb, into, "--on-store-error", "MODE", "local (default), allow or deny");
  return store;
}

void add_serve(CLI::App& program, serve_flags& flags) {
  CLI::App& verb =
      *program.add_subcommand("serve", "Limit HTTP requests: as a gateway, or saying hello");
  add_setting(verb, flags.overrides, "--listen", "HOST:PORT", "Where to listen (127.0.0.1:8080)");
  verb.add_option("--limit", flags.limit, "A limit on every request (1/s, unless it is a gateway)")
      ->type_name("POLICY");
  verb.add_option("--by", flags.by, "Whom --limit counts: global (default), ip or header:NAME")
      ->type_name("KEY");
  verb.add_option("--threads", flags.threads, "Worker threads (one for each core)")
      ->check(CLI::Range(1, most_threads).description(""))
      ->type_name("N");
  add_setting(verb, flags.overrides, "--upstream", "URL",
              "The service that admitted requests go to");
  add_setting(verb, flags.overrides, "--wait", "DURATION",
              "Hold a request up to this long before refusing it");
  verb.add_option("--trusted-proxy", flags.trusted_proxies, "Believe X-Forwarded-For from here")
      ->type_name("CIDR")
      ->delimiter(',');
  add_setting(verb, flags.overrides, "--admin", "HOST:PORT", "Serve /healthz and /metrics here");
  add_store_settings(verb, flags.overrides);
  verb.add_option("--config", flags.config_file, "A TOML file of rules; SIGHUP reloads it")
      ->type_name("FILE");
  add_setting(verb, flags.overrides, "--forward-auth", "PROXY",
              "Only decide, for nginx, caddy or traefik");
  verb.footer(R"(Examples:
  dripgate serve --limit "10/s burst 20"
  dripgate serve --upstream http://127.0.0.1:3000 --by ip --limit "100/min sliding-log"
  dripgate serve --upstream https://api.example.com --limit 5/s --wait 30s
  dripgate serve --config site.toml --store redis://127.0.0.1:6379)");
  verb.callback([&flags] { serve(flags); });
}

void add_pipe(CLI::App& program, pipe_flags& flags) {
  CLI::App& verb =
      *program.add_subcommand("pipe", "Copy standard input to standard output, at a set rate");
  verb.add_option("POLICY", flags.policy, "In lines, as 10/s, or in bytes, as 10MB/s")
      ->required()
      ->type_name("");
  verb.add_flag("--sample", flags.sample, "Drop the lines that are over the limit");
  CLI::Option* const store = add_store_settings(verb, flags.store);
  store->needs(verb.add_option("--key", flags.key, "Pipes with the same key share the limit")
                   ->type_name("NAME")
                   ->needs(store));
  verb.footer(R"(Examples:
  seq 1000 | dripgate pipe "1/s burst 10"
  tar c photos | dripgate pipe 10MB/s | ssh backup 'tar x'
  tail -f app.log | dripgate pipe 5/s --sample)");
  verb.callback([&flags] { pipe(flags); });
}

void add_watch(CLI::App& program, watch_flags& flags) {
  CLI::App& verb = *program.add_subcommand(
      "watch", "Read a Kafka topic in the browser, slowed to reading speed");
  CLI::Option* const brokers =
      verb.add_option("--brokers", flags.brokers, "HOST:PORT, or several with commas")
          ->type_name("LIST");
  verb.add_flag("--demo", flags.demo, "Use a built-in cluster with made-up topics")
      ->excludes(brokers);
  verb.add_option("-F", flags.file, "librdkafka settings, one NAME=VALUE a line")
      ->type_name("FILE");
  verb.add_option("-X", flags.settings, "One librdkafka setting")->type_name("NAME=VALUE");
  verb.add_option("--listen", flags.listen, "Where to listen (127.0.0.1:8080)")
      ->type_name("HOST:PORT");
  verb.add_option("--limit", flags.limit, "The rate that a viewer starts with (5/s)")
      ->type_name("POLICY");
  verb.footer(R"(Examples:
  dripgate watch --demo
  dripgate watch --brokers localhost:9092 --limit 2/s
  dripgate watch -F client.properties -X security.protocol=SASL_SSL)");
  verb.callback([&flags] { watch(flags); });
}

void add_check(CLI::App& program, std::string& path) {
  CLI::App& verb = *program.add_subcommand(
      "check", "Validate a configuration file, and print its rules in words");
  verb.add_option("FILE", path, "As for serve --config")->required()->type_name("");
  verb.callback([&path] { check(path); });
}

int run(int argc, char** argv) {
  CLI::App program{"dripgate: an exact, fast rate limiter", "dripgate"};
  program.set_version_flag("--version", "dripgate " DRIPGATE_VERSION);
  program.require_subcommand(0, 1);
  program.footer(R"(Examples:
  dripgate serve --limit "100/min burst 20"
  seq 1000 | dripgate pipe "1/s burst 10"
  dripgate watch --demo

A policy is a rate, such as 10/s, "10/s burst 20" or "100/min sliding-log".
For a verb's options, run dripgate VERB --help.)");
  serve_flags for_serve;
  pipe_flags for_pipe;
  watch_flags for_watch;
  std::string to_check;
  add_serve(program, for_serve);
  add_pipe(program, for_pipe);
  add_watch(program, for_watch);
  add_check(program, to_check);
  try {
    program.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    // Only a flag is named, since its value may hold a password.
    const std::vector<std::string> extras = program.remaining(true);
    const auto flag =
        std::ranges::find_if(extras, [](const auto& word) { return word.starts_with('-'); });
    reject("{} is not expected; quote a policy that has spaces, or see --help",
           flag == extras.end() ? "a word"
                                : flag->substr(0, flag->starts_with("--") ? flag->find('=') : 2));
  } catch (const CLI::ParseError& fault) {
    return program.exit(fault) == 0 ? 0 : wrong_usage;
  }
  if (!program.get_subcommands().empty()) return 0;
  std::cerr << program.help();
  return wrong_usage;
}

}  // namespace
}  // namespace dripgate::app

int main(int argc, char** argv) try {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("dripgate"));
  spdlog::set_pattern("dripgate: %v");
  return dripgate::app::run(argc, argv);
} catch (const std::invalid_argument& fault) {
  spdlog::error("{}", fault.what());
  return dripgate::app::wrong_usage;
} catch (const std::exception& fault) {
  spdlog::error("{}", fault.what());
  return dripgate::app::failed;
}
