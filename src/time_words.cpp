#include "time_words.hpp"

#include <algorithm>
#include <sstream>

namespace dripgate::detail {

std::string time_in_words(double nanoseconds) {
  const auto* const found = std::find_if(
      time_units.begin(), time_units.end() - 1,
      [&](const named_unit& each) { return nanoseconds >= static_cast<double>(each.size); });
  const double amount = nanoseconds / static_cast<double>(found->size);
  std::ostringstream words;
  words.precision(4);
  words << amount << ' ' << found->name << (found->name == "day" && amount != 1 ? "s" : "");
  return words.str();
}

}  // namespace dripgate::detail
