#include "cli/page.hpp"

#include <sstream>

namespace dripgate::app::cli {
namespace {

constexpr std::size_t width = 80;
constexpr std::size_t meaning_column = 27;

/// Goes on after `line`, and starts each further line with `indent` spaces.
std::string wrapped(std::string line, const std::string& text, std::size_t indent) {
  std::string lines;
  std::istringstream words{text};
  for (std::string word; words >> word;) {
    if (line.size() > indent && line.size() + 1 + word.size() > width) {
      lines += line + '\n';
      line.assign(indent, ' ');
    }
    line += line.size() > indent ? ' ' + word : word;
  }
  return lines + line + '\n';
}

std::string entry_text(const block& entry) {
  std::string term = "  " + entry.text + "  ";
  if (term.size() > meaning_column) {
    return "  " + entry.text + '\n' +
           wrapped(std::string(meaning_column, ' '), entry.meaning, meaning_column);
  }
  term.resize(meaning_column, ' ');
  return wrapped(term, entry.meaning, meaning_column);
}

}  // namespace

std::string as_text(const page& blocks) {
  std::string text;
  for (const block& each : blocks) {
    const char* const gap = text.empty() || text.ends_with(":\n") ? "" : "\n";
    switch (each.is) {
      case block::kind::heading:
        text += gap + each.text + ":\n";
        break;
      case block::kind::paragraph:
        text += gap + wrapped("", each.text, 0);
        break;
      case block::kind::entry:
        text += entry_text(each);
        break;
      case block::kind::example:
        text += "  " + each.text + '\n';
        break;
    }
  }
  return text;
}

}  // namespace dripgate::app::cli
