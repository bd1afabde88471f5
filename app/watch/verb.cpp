// The flags and the help of `watch`.
#include "cli/hints.hpp"
#include "config/flags.hpp"
#include "watch/watch.hpp"

namespace dripgate::app {
namespace {

constexpr const char* usual_address = "127.0.0.1:8080";
constexpr const char* usual_limit = "5/s";

std::vector<cli::flag> flags_of_watch() {
  return {{.name = "--brokers",
           .value_name = "LIST",
           .help = "HOST:PORT, or several with commas.",
           .suits = [](std::string_view word) { return word.find(':') != std::string_view::npos; }},
          {.name = "--demo",
           .help = "Use a built-in cluster with made-up topics.",
           .excludes = "--brokers"},
          {.name = "-F",
           .value_name = "FILE",
           .help = "librdkafka settings, one NAME=VALUE a line.",
           .suits = [](std::string_view word) { return word.ends_with(".properties"); }},
          {.name = "-X",
           .value_name = "NAME=VALUE",
           .help = "One librdkafka setting.",
           .repeats = true,
           .may_hold_a_secret = true,
           .suits = [](std::string_view word) { return word.find('=') != std::string_view::npos; }},
          {.name = "--listen",
           .value_name = "HOST:PORT",
           .help = with_default("Where to listen.", usual_address),
           .variable = "DRIPGATE_LISTEN"},
          {.name = "--limit",
           .value_name = "POLICY",
           .help = with_default("The rate that a viewer starts with.", usual_limit),
           .suits = cli::is_policy}};
}

}  // namespace

cli::verb watch_verb() {
  return {
      .name = "watch",
      .summary = "Read a Kafka topic in the browser, slowed to reading speed.",
      .description = "Serves a page that reads a Kafka topic at a rate that the viewer chooses.",
      .flags = flags_of_watch(),
      .examples =
          {"dripgate watch --demo", "dripgate watch --brokers localhost:9092 --limit 2/s",
           "dripgate watch --brokers localhost:9092 -F client.properties -X security.protocol=SSL"},
      .hint = "choose the topic on the page that watch serves",
      .run = [](const cli::arguments& given) {
        watch({.brokers = given.text("--brokers").value_or(""),
               .demo = given.has("--demo"),
               .file = given.text("-F").value_or(""),
               .settings = given.all("-X"),
               .listen = given.text("--listen").value_or(usual_address),
               .limit = given.text("--limit").value_or(usual_limit)});
      }};
}

}  // namespace dripgate::app
