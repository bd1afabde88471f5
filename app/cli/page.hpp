// A page of help, before it has a format. Text in backticks is code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dripgate::app::cli {

struct block {
  enum class kind : std::uint8_t { heading, paragraph, entry, example };

  kind is;
  std::string text;
  std::string meaning;  // of an entry, whose `text` is the term
};

using page = std::vector<block>;

/// For a terminal of 80 columns.
std::string as_text(const page& blocks);

}  // namespace dripgate::app::cli
