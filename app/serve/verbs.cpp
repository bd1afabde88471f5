// The flags and the help of `serve` and `check`.
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include "cli/hints.hpp"
#include "config/keys.hpp"
#include "serve/serve.hpp"

namespace dripgate::app {
namespace {

using text = std::string_view;

cli::flag with_hints(cli::flag plain, std::vector<text> mistaken_for, bool (*suits)(text)) {
  plain.mistaken_for = std::move(mistaken_for);
  plain.suits = suits;
  return plain;
}

std::vector<cli::flag> flags_of_serve() {
  cli::flag listen = with_hints(
      flag_for("listen"), {"--port", "-p", "--host", "--bind", "--address"}, [](text word) {
        return !word.empty() && word.find_first_not_of("0123456789.:") == text::npos;
      });
  listen.variable = "DRIPGATE_LISTEN";
  return {
      {.name = "--limit",
       .value_name = "POLICY",
       .help =
           "A limit on every request, as a rule named `default`. Saying hello, it is 1/s unless "
           "set; a gateway needs this or a rule.",
       .suits = cli::is_policy,
       .mistaken_for = {"--rate", "--burst"}},
      {.name = "--by",
       .value_name = "KEY",
       .help =
           "Whom `--limit` counts: `global` for all clients together, `ip` for each address, or "
           "`header:NAME` for each value of that header. Default: global.",
       .suits = [](text word) { return word == "ip" || word.starts_with("header:"); }},
      with_hints(flag_for("upstream"), {"--target", "--backend", "--proxy"},
                 [](text word) { return word.starts_with("http"); }),
      {.name = "--config",
       .value_name = "FILE",
       .help = "A TOML file of rules, which SIGHUP reloads. `dripgate help config` lists its keys.",
       .suits = [](text word) { return word.ends_with(".toml"); }},
      listen,
      flag_for("wait"),
      {.name = "--trusted-proxy",
       .value_name = "NETWORK",
       .help = std::string{top_key("trusted_proxies").help},
       .repeats = true},
      flag_for("threads"),
      flag_for("admin"),
      with_hints(flag_for("store"), {"--redis"},
                 [](text word) { return word.starts_with("redis"); }),
      flag_for("store_prefix"),
      flag_for("store_lease"),
      flag_for("on_store_error"),
      flag_for("replicas"),
      flag_for("forward_auth")};
}

void run_serve(const cli::arguments& given) {
  serve_flags flags{.config_file = given.text("--config"),
                    .limit = given.text("--limit"),
                    .by = given.text("--by"),
                    .overrides = overrides_in(given)};
  for (const std::string& list : given.all("--trusted-proxy")) {
    std::vector<std::string> networks;
    boost::split(networks, list, boost::is_any_of(","));
    if (list.find_first_not_of(',') != std::string::npos) std::erase(networks, "");
    flags.trusted_proxies.insert(flags.trusted_proxies.end(), networks.begin(), networks.end());
  }
  serve(flags);
}

}  // namespace

cli::verb serve_verb() {
  return {
      .name = "serve",
      .summary = "Limit HTTP requests: as a gateway, or saying hello.",
      .description =
          "Answers HTTP requests over the limit with 429. It forwards the rest to "
          "`--upstream`, decides for another proxy with `--forward-auth`, or else says hello.",
      .flags = flags_of_serve(),
      .examples =
          {R"(dripgate serve --upstream http://127.0.0.1:3000 --by ip --limit "100/min sliding-log")",
           R"(dripgate serve --limit "10/s burst 20")",
           "dripgate serve --upstream https://api.example.com --limit 5/s --wait 30s",
           "dripgate serve --config site.toml --store redis://127.0.0.1:6379"},
      .run = run_serve};
}

cli::verb check_verb() {
  return {.name = "check",
          .summary = "Validate a configuration file, and print its rules in words.",
          .description =
              "Validates a configuration file, and prints its rules in words. It starts "
              "nothing, and connects to nothing.",
          .flags = {{.name = "FILE", .help = "As for `serve --config`."}},
          .examples = {"dripgate check site.toml"},
          .hint = "check takes one file at a time",
          .run = [](const cli::arguments& given) { check(*given.text("FILE")); }};
}

}  // namespace dripgate::app
