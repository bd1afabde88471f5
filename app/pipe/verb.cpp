// The flags and the help of `pipe`.
#include "config/flags.hpp"
#include "pipe/pipe.hpp"

namespace dripgate::app {

cli::verb pipe_verb() {
  cli::flag store = flag_for("store");
  store.needs = "--key";
  return {.name = "pipe",
          .summary = "Copy standard input to standard output, at a set rate.",
          .description =
              "Copies standard input to standard output unchanged: by lines, or by bytes if "
              "the policy is in bytes.",
          .flags = {{.name = "POLICY", .help = "In lines, as `10/s`, or in bytes, as `10MB/s`."},
                    {.name = "--sample",
                     .help = "Drop the lines that are over the limit, and do not wait."},
                    store,
                    {.name = "--key",
                     .value_name = "NAME",
                     .help = "Pipes with the same key share the limit.",
                     .needs = "--store"},
                    flag_for("store_prefix"),
                    flag_for("on_store_error")},
          .examples = {R"(seq 1000 | dripgate pipe "1/s burst 10")",
                       "tar c photos | dripgate pipe 10MB/s | ssh backup 'tar x'",
                       "tail -f app.log | dripgate pipe 5/s --sample"},
          .hint = "pipe reads standard input, so to read a file, write < {}",
          .run = [](const cli::arguments& given) {
            pipe({.policy = *given.text("POLICY"),
                  .sample = given.has("--sample"),
                  .key = given.text("--key").value_or(""),
                  .store = overrides_in(given)});
          }};
}

}  // namespace dripgate::app
