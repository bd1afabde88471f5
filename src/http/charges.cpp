#include <dripgate/http/charges.hpp>

#include <algorithm>

#include <dripgate/all_or_nothing.hpp>
#include <dripgate/detail/scratch.hpp>

namespace dripgate::http {

charges& charges::add(const claim& wanted, text_view name) {
  claims_.push_back(wanted);
  names_.emplace_back(name);
  return *this;
}

void charges::decide(verdict& result) {
  check_claims(claims_);
  detail::scratch<decision> answers{claims_.size()};
  const std::error_code error = ask_checked(claims_, answers.get(), intent::acquire);
  report(error, {claims_, answers.get()}, result);
}

void charges::report(std::error_code error, receipt outcome, verdict& result) const {
  if (error) return result.fail(503, store_unavailable);
  for (std::size_t i = 0; i < names_.size(); ++i) result.add(outcome.decisions()[i], names_[i]);
  if (outcome && std::ranges::any_of(claims_, takes_places)) {
    result.keep(std::make_shared<receipt>(std::move(outcome)));
  }
}

}  // namespace dripgate::http
