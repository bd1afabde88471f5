// write_manual man|markdown: prints the man page, or the manual's reference for the program, from
// the pages of `--help`. `./dev docs` runs it; it is not installed.
#include <regex>

#include <fmt/format.h>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "help.hpp"

namespace dripgate::app {
namespace {

using cli::block;
using enum cli::block::kind;

constexpr std::string_view origin = "Written by ./dev docs from the tables in app/. Edit those.";

struct chapter {
  std::string title;
  cli::page page;
};

std::vector<chapter> chapters() {
  std::vector<chapter> all{{"Description", overview_page()}};
  for (const cli::verb& each : verbs()) {
    all.push_back({fmt::format("dripgate {}", each.name), verb_page(each)});
  }
  all.push_back({"Configuration file", config_page()});
  for (const block& each : surroundings_page()) {
    if (each.is == heading) {
      all.push_back({each.text, {}});
    } else {
      all.back().page.push_back(each);
    }
  }
  return all;
}

/// Calls `write(block, starts, ends)`, which tell the first and the last of a run of one kind.
template <class Write>
void for_each_block(const cli::page& page, const Write& write) {
  for (std::size_t i = 0; i < page.size(); ++i) {
    write(page[i], i == 0 || page[i - 1].is != page[i].is,
          i + 1 == page.size() || page[i + 1].is != page[i].is);
  }
}

std::string in_roff(std::string text) {
  boost::replace_all(text, "\\", "\\e");
  boost::replace_all(text, "-", "\\-");
  boost::replace_all(text, "'", "\\(aq");
  return std::regex_replace(text, std::regex{"`([^`]*)`"}, "\\fB$1\\fR");
}

void print_man_page() {
  fmt::print(".\\\" {}\n.TH DRIPGATE 1 \"\" dripgate\n.SH NAME\n", origin);
  fmt::print(
      "dripgate \\- limit the rate of HTTP requests, of a pipe, or of a view of a Kafka topic\n");
  for (const auto& [title, page] : chapters()) {
    fmt::print(".SH {}\n", boost::to_upper_copy(title));
    for_each_block(page, [](const block& each, bool starts, bool ends) {
      const std::string text = in_roff(each.text);
      if (each.is == heading) fmt::print(".SS {}\n", text);
      if (each.is == paragraph) fmt::print("{}\n", text);
      if (each.is == entry) fmt::print(".TP\n\\fB{}\\fR\n{}\n", text, in_roff(each.meaning));
      if (each.is == example)
        fmt::print("{}{}\n{}", starts ? ".nf\n" : "", text, ends ? ".fi\n" : "");
    });
  }
}

void print_in_markdown(const block& each, bool starts, bool ends) {
  if (each.is == heading) fmt::print("\n### {}\n", each.text);
  if (each.is == paragraph) fmt::print("\n{}\n", each.text);
  if (each.is == entry) {
    fmt::print("{}| `{}` | {} |\n", starts ? "\n| name | meaning |\n|---|---|\n" : "", each.text,
               boost::replace_all_copy(each.meaning, "|", "\\|"));
  }
  if (each.is == example) {
    // A line of usage has placeholders, and so is no command.
    const bool is_usage = std::regex_search(each.text, std::regex{R"(\[FLAGS\]|FILE$)"});
    if (starts) fmt::print("\n```{}\n", is_usage ? "text" : "sh");
    fmt::print("{}\n{}", each.text, ends ? "```\n" : "");
  }
}

void print_markdown() {
  fmt::print("<!-- {} -->\n# Program reference\n\n", origin);
  fmt::print(
      "Every verb, flag and configuration key. `dripgate help` and `man dripgate` say the same.\n");
  for (const auto& [title, page] : chapters()) {
    fmt::print("\n## {}\n", title);
    for_each_block(page, print_in_markdown);
  }
}

}  // namespace
}  // namespace dripgate::app

int main(int argc, char** argv) {
  const std::string_view format = argc == 2 ? argv[1] : "";
  if (format == "man") dripgate::app::print_man_page();
  if (format == "markdown") dripgate::app::print_markdown();
  return format == "man" || format == "markdown" ? 0 : 2;
}
