#include <dripgate/arguments.hpp>

#include <stdexcept>
#include <string>

namespace dripgate::detail {

void throw_negative(std::int64_t number) {
  throw std::invalid_argument{"a cost, a count or a burst must be 0 or more, not " +
                              std::to_string(number) +
                              "; to give units back, settle a receipt with what was really used"};
}

void throw_null_text() {
  throw std::invalid_argument{
      "a null pointer was given where text is needed; check for null first, as after getenv"};
}

void throw_null_function() {
  throw std::invalid_argument{"a null pointer or an empty std::function was given; set it first"};
}

void throw_not_a_number() {
  throw std::invalid_argument{"a duration is NaN; check the division that made it"};
}

}  // namespace dripgate::detail
