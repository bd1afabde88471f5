#include <dripgate/http/verdict.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

namespace dripgate::http {
namespace {

constexpr std::uint64_t ns_per_second = 1'000'000'000;
constexpr std::uint64_t largest_integer = 999'999'999'999'999;  // RFC 9651, section 3.3.1

std::uint64_t seconds_up(std::chrono::nanoseconds span) {
  return (detail::ticks(span) + ns_per_second - 1) / ns_per_second;
}

/// Starts a list member with `name` as an RFC 9651 string, which holds only printable ASCII.
void append_name(std::string& field, std::string_view name) {
  if (!field.empty()) field += ", ";
  field += '"';
  for (const char c : name) {
    if (c == '"' || c == '\\') field += '\\';
    field += c >= ' ' && c <= '~' ? c : '?';
  }
  field += '"';
}

void append_parameter(std::string& field, char key, detail::wide value) {
  std::array<char, 24> text{';', key, '='};
  const std::uint64_t capped = detail::low_half(std::min<detail::wide>(value, largest_integer));
  field.append(text.data(), std::to_chars(&text[3], &text.back(), capped).ptr);
}

/// The shortest whole number of seconds that holds a whole quota. Where that would be absurdly
/// long, the period rounded up, with the quota rounded down.
void append_quota(std::string& field, const decision& answer) {
  constexpr std::uint64_t longest_stretched_window = 3600;
  if (answer.counts_places()) {
    append_parameter(field, 'q', answer.count());
    field += R"(;qu="concurrent-requests")";
    return;
  }
  const std::uint64_t period = detail::ticks(answer.period());
  std::uint64_t window = seconds_up(answer.period());
  detail::wide quota = answer.count();
  if (window * ns_per_second != period) {
    const std::uint64_t exact = period / std::gcd(period, ns_per_second);
    if (exact <= longest_stretched_window) window = exact;
    quota = quota * window * ns_per_second / period;
  }
  append_parameter(field, 'q', quota);
  append_parameter(field, 'w', window);
}

}  // namespace

void verdict::add(const decision& answer, text_view name) {
  if (!answer) {
    fail(429, too_many_requests);
    never_ = never_ || answer.never();
  }
  const std::uint64_t wait = answer ? seconds_up(answer.reset_after())
                                    : std::max<std::uint64_t>(seconds_up(answer.retry_after()), 1);
  if (!answer) retry_after_ = std::max(retry_after_, wait);
  if (answer.unlimited()) return;

  append_name(state_, name);
  append_parameter(state_, 'r', answer.remaining());
  if (!answer.never() && !answer.counts_places()) append_parameter(state_, 't', wait);
  append_name(policy_, name);
  append_quota(policy_, answer);
}

void verdict::fail(unsigned status, text_view body) {
  status_ = status;
  body_ = body;
}

void verdict::clear() {
  fail(200, {});
  places_.clear();
  state_.clear();
  policy_.clear();
  retry_after_ = 0;
  never_ = false;
}

}  // namespace dripgate::http
