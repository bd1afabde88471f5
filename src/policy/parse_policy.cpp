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
    fail_if_mistyped(in.peek_word(),
                     {"sec", "second", "min", "minute", "hour", "day", "week", "month"});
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
  nanoseconds period{};   // where the suffix implies one
  bool is_quota = false;  // so that it is a sliding log, unless a kind or a burst follows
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
    {"tpm", 1, false, 1min, true},
    {"rpd", 1, false, 24h, true},
    {"tpd", 1, false, 24h, true},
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
  std::string as_typed;
};

suffix read_suffix(scanner& in) {
  const auto* const found =
      std::ranges::find_if(suffixes, [&](const suffix& each) { return in.accept({each.name}); });
  return found == suffixes.end() ? suffix{} : *found;
}

quantity read_quantity(scanner& in, const std::string& if_missing) {
  std::optional<decimal> amount = in.number();
  if (!amount) fail(if_missing);
  const std::string word{in.peek_word()};
  reject_ambiguous_case(amount->text, word);
  suffix unit = read_suffix(in);
  amount->scale(unit.factor);
  const std::string as_typed = amount->text + (unit.name.empty() ? "" : word);
  if (unit.name.size() == 1 && !unit.bytes) {  // a multiple, as in 90k tpm
    reject_ambiguous_case(as_typed, in.peek_word());
    unit = read_suffix(in);
    amount->scale(unit.factor);
  }
  in.accept({"r", "req", "reqs", "request", "requests", "call", "calls", "event", "events", "line",
             "lines", "message", "messages", "token", "tokens"});
  return {*amount, unit, as_typed};
}

bool accept_in_flight(scanner& in) {
  if (in.accept({"concurrent", "inflight"})) return true;
  scanner ahead = in;
  if (!ahead.accept({"in"})) return false;
  ahead.accept({"-", "_"});
  if (!ahead.accept({"flight"})) return false;
  in = ahead;
  return true;
}

/// Nothing stands for a month.
std::optional<nanoseconds> read_period(scanner& in, const quantity& count) {
  if (count.unit.period != 0s) return count.unit.period;
  if (!in.accept({"/", "per", "every", "each", "a", "an", "in"})) {
    fail_if_mistyped(in.peek_word(), {"in-flight"});
    fail((in.rest().empty() ? "it has no period" : "unexpected " + in_quotes(in.rest())) +
         ": write, for example, " + count.as_typed + "/s or " + count.as_typed + "/min");
  }
  const decimal amount = in.number().value_or(decimal{});
  const bool is_one = amount.numerator == 1 && amount.denominator == 1;
  if (is_one && in.accept({"mo", "month", "months"})) return std::nullopt;
  return duration(in, amount);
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

/// Whether a `;` comes next that ends this limit, as opposed to one ahead of its burst or kind.
bool is_at_end_of_limit(scanner in) {
  if (!in.accept({";"})) return in.rest().empty();
  return in.peek_word().empty() || in.accept({"unlimited"});
}

options read_options(scanner& in) {
  options found;
  while (!is_at_end_of_limit(in)) {
    in.accept({",", ";"});
    const std::string_view rest = in.rest();
    if (scanner ahead = in; ahead.accept({"and", "+", "&"}) || ahead.number()) {
      fail("unexpected " + in_quotes(rest) + ": write burst before a burst, and ; between limits");
    }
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

template <pure_policy Quota, class... Period>
any_policy make_quota(const quantity& count, const options& chosen, Period... period) {
  const std::string name{Quota::name};
  if (chosen.burst) fail("only a token bucket has a burst: remove the burst, or " + name);
  if (count.amount.denominator != 1) {
    fail(name + " needs a whole count" +
         (sizeof...(period) == 0 ? "" : ": use a longer period, as in 1/2s for 0.5/s"));
  }
  return {Quota{narrowed(count.amount.numerator), period...}, {.counts_bytes = count.unit.bytes}};
}

any_policy make_calendar(const quantity& count, std::optional<nanoseconds> period,
                         const options& chosen) {
  if (period == 24h) return make_quota<calendar_quota>(count, chosen, calendar_unit::day);
  if (period == 7 * 24h) return make_quota<calendar_quota>(count, chosen, calendar_unit::week);
  if (period)
    fail("a calendar quota is for a day, a week or a month: for others, use fixed-window");
  if (chosen.burst ||
      !(chosen.kind.empty() || chosen.kind == "calendar" || chosen.kind == "fixedwindow")) {
    fail("months differ in length: write 30days, or " + count.as_typed +
         "/month calendar to start afresh on the 1st");
  }
  return make_quota<calendar_quota>(count, chosen, calendar_unit::month);
}

any_policy read_policy(scanner& in) {
  if (in.accept({"unlimited"})) return token_bucket::unlimited();
  fail_if_mistyped(in.peek_word(), {"unlimited"});
  const quantity count =
      read_quantity(in, "expected a rate such as 10/s or 100/min sliding-log, or unlimited");
  if (count.unit.period == 0s && accept_in_flight(in)) return make_quota<in_flight>(count, {});
  const std::optional<nanoseconds> period = read_period(in, count);
  options chosen = read_options(in);
  if (chosen.kind.empty() && !chosen.burst && count.unit.is_quota) chosen.kind = "slidinglog";
  if (!period || chosen.kind == "calendar") return make_calendar(count, period, chosen);
  if (chosen.kind.empty() || chosen.kind == "tokenbucket")
    return make_bucket(count, *period, chosen);
  if (chosen.kind == "slidinglog") return make_quota<sliding_log>(count, chosen, *period);
  if (chosen.kind == "fixedwindow") return make_quota<fixed_window>(count, chosen, *period);
  if (chosen.kind == "slidingwindow") return make_quota<sliding_window>(count, chosen, *period);
  const std::string_view typed =
      chosen.kind_as_typed.substr(0, chosen.kind_as_typed.find_last_not_of(' ') + 1);
  fail_if_mistyped(typed,
                   {"sliding-log", "fixed-window", "sliding-window", "token-bucket", "calendar"});
  fail("unexpected " + in_quotes(typed) +
       ": after the rate may come burst N, sliding-log, fixed-window, sliding-window or calendar");
}

std::vector<any_policy> read_policies(scanner& in) {
  constexpr std::size_t most = 100;
  std::vector all{read_policy(in)};
  while (in.accept({";"}) && !in.rest().empty()) {
    if (all.size() == most) fail("it has over 100 limits");
    all.push_back(read_policy(in));
  }
  return all;
}

any_policy read_one_policy(scanner& in) {
  const std::vector all = read_policies(in);
  if (all.size() == 1) return all.front();
  fail("it has " + std::to_string(all.size()) +
       " limits, and only one can stand here; in C++, parse_policies reads several");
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

any_policy parse_policy(text_view text) { return read_whole("policy", text, read_one_policy); }

std::vector<any_policy> parse_policies(text_view text) {
  return read_whole("policy", text, read_policies);
}

nanoseconds parse_duration(text_view text) { return read_whole("duration", text, read_duration); }

}  // namespace dripgate
