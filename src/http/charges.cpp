#include <dripgate/http/charges.hpp>

#include <algorithm>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/detail/scratch.hpp>

namespace dripgate::http {

charges& charges::add(const claim& wanted, text_view name) {
  claims_.push_back(wanted);
  const auto start = static_cast<std::ptrdiff_t>(names_.size());
  names_ += name;
  std::replace(names_.begin() + start, names_.end(), '\n', '?');  // as the header would show it
  names_ += '\n';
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
  std::string_view names = names_;
  for (const decision& answer : answers) {
    const std::size_t end = names.find('\n');
    result.add(answer, names.substr(0, end));
    names.remove_prefix(end + 1);
  }
}

}  // namespace dripgate::http
