#include <dripgate/decision.hpp>

#include <ostream>

#include "time_words.hpp"

namespace dripgate {

std::string to_string(const decision& answer) {
  if (!answer.was_asked()) return "not asked";
  if (answer.never()) return "refused, the cost can never fit";
  if (!answer) {
    std::string text = "refused, ";
    if (answer.held()) text += "the key is held, ";
    if (answer.no_room()) text += "the table is full, ";
    return text + "retry in " +
           detail::time_in_words(static_cast<double>(answer.retry_after().count()));
  }
  if (answer.unlimited()) return "admitted, unlimited";
  return "admitted, " + std::to_string(answer.remaining()) + " remaining";
}

std::ostream& operator<<(std::ostream& out, const decision& answer) {
  return out << to_string(answer);
}

}  // namespace dripgate
