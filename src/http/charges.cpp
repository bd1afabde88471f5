#include <dripgate/http/charges.hpp>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/detail/scratch.hpp>

namespace dripgate::http {

charges& charges::add(const claim& wanted, text_view name) {
  claims_.push_back(wanted);
  names_.emplace_back(name);
  return *this;
}

void charges::decide(verdict& result) {
  detail::scratch<decision> answers{claims_.size()};
  const std::error_code error = ask_all(claims_, answers.get(), intent::acquire);
  report(error, answers.get(), result);
}

void charges::report(std::error_code error, std::span<const decision> answers,
                     verdict& result) const {
  if (error) return result.fail(503, store_unavailable);
  for (std::size_t i = 0; i < answers.size(); ++i) result.add(answers[i], names_[i]);
}

}  // namespace dripgate::http
