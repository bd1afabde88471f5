#include <dripgate/policy/parse_policy.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>
#include <string>

#include <dripgate/spelling.hpp>

#include "scanner.hpp"

namespace dripgate {
namespace {

using namespace std::chrono_literals;
using detail::decimal;
using detail::scanner;
using std::chrono::nanoseconds;

[[noreturn]] void fail(const std::string& reason) { throw std::invalid_argument{reason}; }

/// Short, and without control characters, since messages end up in logs and terminals.
std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string shown{text.substr(0, longest)};
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return '"' + shown + (text.size() > longest ? "...\"" : "\"");
}

/// Stops at a word that is a slip of one of `choices`.
void fail_if_mistyped(std::string_view word, std::initializer_list<std::string_view> choices) {
  if (const auto meant = nearest(word, choices)) {
    fail("unexpected " + in_quotes(word) + "; did you mean " + std::string{*meant} + '?');
  }
}

std::optional<nanoseconds> time_unit(scanner& in) {
  if (in.accept({"ns", "nanosecond", "nanoseconds"})) return 1ns;
  if (in.accept({"us", "\u00B5s", "\u03BCs", "usec", "microsecond", "microseconds"})) return 1us;
  if (in.accept({"ms", "msec", "millisecond", "milliseconds"})) return 1ms;
  if (in.accept({"s", "sec", "secs", "second", "seconds"})) return 1s;
  if (in.accept({"m", "min", "mins", "minute", "minutes"})) return 1min;
  if (in.accept({"h", "hr", "hrs", "hour", "hours"})) return 1h;
  if (in.accept({"d", "day", "days"})) return 24h;
  if (in.accept({"w", "week", "weeks"})) return 7 * 24h;
  if (in.accept({"mo", "month", "months"})) fail("months differ in length: write 30days");
  if (in.accept({"y", "year", "years"})) fail("years differ in length: write 365days");
  return std::nullopt;
}

nanoseconds duration(scanner& in, decimal amount) {
  const std::optional<nanoseconds> unit = time_unit(in);
  if (!unit) {
    fail_if_mistyped(in.peek_word(), {"sec", "second", "min", "minute", "hour", "day", "week"});
    fail("expected a unit of time (us, ms, s, min, h or day), as in 5min");
  }
  amount.scale(detail::ticks(*unit));
  if (amount.denominator != 1) fail("a time must be a whole number of nanoseconds");
  if (amount.numerator > detail::ticks(max_period)) fail("a time may be at most 366 days");
  return nanoseconds{static_cast<std::int64_t>(amount.numerator)};
}

struct suffix {
  std::string_view name;
  std::uint64_t factor = 1;
  bool bytes = false;
  nanoseconds period{};  // where the suffix implies one
};

constexpr std::uint64_t kilo = 1000;
constexpr std::uint64_t kibi = 1024;
constexpr auto suffixes = std::to_array<suffix>({
    {"k", kilo},
    {"m", kilo* kilo},
    {"g", kilo* kilo* kilo},
    {"b", 1, true},
    {"byte", 1, true},
    {"bytes", 1, true},
    {"kb", kilo, true},
    {"mb", kilo* kilo, true},
    {"gb", kilo* kilo* kilo, true},
    {"kib", kibi, true},
    {"mib", kibi* kibi, true},
    {"gib", kibi* kibi* kibi, true},
    {"hz", 1, false, 1s},
    {"khz", kilo, false, 1s},
    {"mhz", kilo* kilo, false, 1s},
    {"rps", 1, false, 1s},
    {"qps", 1, false, 1s},
    {"rpm", 1, false, 1min},
});

/// The only places where letter case carries meaning: milli or mega, and bits or bytes.
void reject_ambiguous_case(const std::string& number, std::string_view word) {
  const std::string typed = number + std::string{word};
  const std::string lower = detail::lower_case(word);
  if (word == "m" || word == "mHz") {
    fail(typed + " is ambiguous: write " + number + "M for millions, or " + number +
         "/min for a rate a minute");
  }
  const bool decimal_prefix = lower == "b" || lower == "kb" || lower == "mb" || lower == "gb";
  const bool binary_prefix = word == "Kib" || word == "Mib" || word == "Gib";
  if ((decimal_prefix || binary_prefix) && word.ends_with('b')) {
    fail(typed + " could be bits or bytes: write " + typed.substr(0, typed.size() - 1) +
         "B for bytes, or an eighth of that for bits");
  }
}

struct quantity {
  decimal amount;
  suffix unit;
};

quantity read_quantity(scanner& in, const std::string& if_missing) {
  std::optional<decimal> amount = in.number();
  if (!amount) fail(if_missing);
  reject_ambiguous_case(amount->text, in.peek_word());
  const auto* const found =
      std::ranges::find_if(suffixes, [&](const suffix& each) { return in.accept({each.name}); });
  const suffix unit = found == suffixes.end() ? suffix{} : *found;
  amount->scale(unit.factor);
  in.accept({"r", "req", "reqs", "request", "requests", "call", "calls", "event", "events", "line",
             "lines", "message", "messages", "token", "tokens"});
  return {*amount, unit};
}

nanoseconds read_period(scanner& in, const quantity& count) {
  if (count.unit.period != 0s) return count.unit.period;
  if (!in.accept({"/", "per", "every", "each", "a", "an", "in"})) {
    const std::string& number = count.amount.text;
    fail((in.rest().empty() ? "it has no period" : "unexpected " + in_quotes(in.rest())) +
         ": write, for example, " + number + "/s or " + number + "/min");
  }
  return duration(in, in.number().value_or(decimal{}));
}

/// Anything out of range stays out of range, for the policy's own check to report.
std::uint64_t narrowed(detail::wide value) {
  return detail::low_half(std::min<detail::wide>(value, std::uint64_t{1} << 62));
}

struct options {
  std::optional<quantity> burst;
  std::string kind;  // its letters alone
  std::string_view kind_as_typed;
};

options read_options(scanner& in) {
  options found;
  while (in.accept({",", ";"}) || !in.rest().empty()) {
    const std::string_view rest = in.rest();
    if (!found.burst && in.accept({"burst"})) {
      in.accept({"=", ":", "of"});
      found.burst = read_quantity(in, "expected a number after burst, as in burst 20");
      continue;
    }
    if (!found.burst) fail_if_mistyped(in.peek_word(), {"burst"});
    std::string kind;
    // The words of a kind may be joined by a hyphen, an underscore, a space or nothing.
    for (int words = 0; words < 2 && !in.peek_word().empty() && kind.size() <= 7; ++words) {
      const std::string word = detail::lower_case(in.peek_word());
      in.accept({word});
      in.accept({"-", "_"});
      kind += word;
    }
    if (kind.empty() || !found.kind.empty()) fail("unexpected " + in_quotes(rest));
    found.kind = kind;
    found.kind_as_typed = rest.substr(0, rest.size() - in.rest().size());
  }
  return found;
}

any_policy make_bucket(const quantity& count, nanoseconds period, const options& chosen) {
  const quantity burst = chosen.burst.value_or(quantity{});
  if (burst.amount.denominator != 1 || burst.unit.period != 0s) {
    fail("the burst must be a whole number, as in burst 20");
  }
  if (burst.unit.bytes && !count.unit.bytes) fail("the burst is in bytes, but the rate is not");
  // 0.5 a second is one in two seconds.
  const nanoseconds stretched{static_cast<std::int64_t>(
      narrowed(detail::times(detail::ticks(period), count.amount.denominator)))};
  return {
      token_bucket{narrowed(count.amount.numerator), stretched, narrowed(burst.amount.numerator)},
      {.counts_bytes = count.unit.bytes, .burst_typed = chosen.burst.has_value()}};
}

template <pure_policy Window>
any_policy make_window(const quantity& count, nanoseconds period, const options& chosen) {
  const std::string name{Window::name};
  if (chosen.burst) fail("only a token bucket has a burst: remove the burst, or " + name);
  if (count.amount.denominator != 1) {
    fail("a " + name + " needs a whole count: use a longer period, as in 1/2s for 0.5/s");
  }
  return {Window{narrowed(count.amount.numerator), period}, {.counts_bytes = count.unit.bytes}};
}

any_policy read_policy(scanner& in) {
  if (in.accept({"unlimited"})) return token_bucket::unlimited();
  fail_if_mistyped(in.peek_word(), {"unlimited"});
  const quantity count =
      read_quantity(in, "expected a rate such as 10/s or 100/min sliding-log, or unlimited");
  const nanoseconds period = read_period(in, count);
  const options chosen = read_options(in);
  if (chosen.kind.empty() || chosen.kind == "tokenbucket")
    return make_bucket(count, period, chosen);
  if (chosen.kind == "slidinglog") return make_window<sliding_log>(count, period, chosen);
  if (chosen.kind == "fixedwindow") return make_window<fixed_window>(count, period, chosen);
  if (chosen.kind == "slidingwindow") return make_window<sliding_window>(count, period, chosen);
  const std::string_view typed =
      chosen.kind_as_typed.substr(0, chosen.kind_as_typed.find_last_not_of(' ') + 1);
  fail_if_mistyped(typed, {"sliding-log", "fixed-window", "sliding-window", "token-bucket"});
  fail("unexpected " + in_quotes(typed) +
       ": after the rate may come burst N, sliding-log, fixed-window or sliding-window");
}

nanoseconds read_duration(scanner& in) {
  const std::optional<decimal> amount = in.number();
  if (!amount) fail("expected a time such as 2s or 500ms");
  return amount->numerator == 0 && in.rest().empty() ? 0s : duration(in, *amount);
}

template <class Reader>
auto read_whole(std::string_view what, std::string_view text, Reader read) {
  try {
    scanner in{text};
    auto result = read(in);
    if (!in.rest().empty()) fail("unexpected " + in_quotes(in.rest()));
    return result;
  } catch (const std::invalid_argument& fault) {
    fail("bad " + std::string{what} + ' ' + in_quotes(text) + ": " + fault.what());
  }
}

}  // namespace

any_policy parse_policy(text_view text) { return read_whole("policy", text, read_policy); }

nanoseconds parse_duration(text_view text) { return read_whole("duration", text, read_duration); }

}  // namespace dripgate
