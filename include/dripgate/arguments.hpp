// The types of parameters. Each converts from what callers write, and stops what would be a
// mistake: at compile time where it can, and else with std::invalid_argument.
// Threads: plain values.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ratio>
#include <string_view>
#include <type_traits>

#include <dripgate/detail/cpp20.hpp>

namespace dripgate {

namespace detail {

template <class Type, class... Choices>
concept one_of = (std::same_as<std::remove_cv_t<Type>, Choices> || ...);

template <class Type, class Integer>
concept fits_in =
    std::convertible_to<const Type&, Integer> && requires(const Type& value) { Integer{value}; };

template <class Type>
concept text = std::convertible_to<const Type&, std::string_view>;

template <class Type>
concept whole_number = !one_of<Type, bool, char, wchar_t, char8_t, char16_t, char32_t> &&
                       !text<Type> && (fits_in<Type, std::uint64_t> || fits_in<Type, std::int64_t>);

template <class Ratio>
concept month_or_year = std::ratio_equal_v<Ratio, std::chrono::months::period> ||
                        std::ratio_equal_v<Ratio, std::chrono::years::period>;

[[noreturn]] void throw_negative(std::int64_t number);
[[noreturn]] void throw_null_text();
[[noreturn]] void throw_null_function();
[[noreturn]] void throw_not_a_number();

/// For the kinds of callable that can be empty: pointers, and `std::function`.
template <class Function>
constexpr void check_not_null(const Function& function) {
  if constexpr (std::is_pointer_v<Function> || requires { function.target_type(); }) {
    if (function == nullptr) throw_null_function();
  }
}

}  // namespace detail

/// A cost, a count or a burst: a whole number of whatever a limit counts.
class units {
 public:
  /// From any integer. Throws std::invalid_argument if it is negative.
  template <detail::whole_number Number>
  constexpr units(const Number& number) : value_{static_cast<std::uint64_t>(number)} {
    if constexpr (!detail::fits_in<Number, std::uint64_t>) {
      if (std::int64_t{number} < 0) detail::throw_negative(number);
    }
  }

  /// A fraction does not compile, since 0.9 would become 0, which is free.
  template <std::floating_point Fraction>
  units(Fraction) = delete;  // a whole number is needed: round it, or count smaller units

  /// The number.
  constexpr operator std::uint64_t() const { return value_; }

 private:
  std::uint64_t value_;
};

/// A `std::string_view` that is never made from a null pointer.
class text_view : public std::string_view {
 public:
  /// Empty, or `size` characters from `start`.
  constexpr text_view() = default;
  constexpr text_view(const char* start, std::size_t size) : std::string_view{start, size} {}

  /// From any kind of string. Throws std::invalid_argument for a null pointer.
  template <detail::text Text>
  constexpr text_view(const Text& text) : std::string_view{checked(text)} {}

  /// `nullptr` does not compile.
  text_view(std::nullptr_t) = delete;  // text is needed, not a null pointer

 private:
  template <class Text>
  static constexpr std::string_view checked(const Text& text) {
    if constexpr (std::is_pointer_v<Text>) {
      if (text == nullptr) detail::throw_null_text();
    }
    return text;
  }
};

/// A key: text or an integer. The number 42 and the text "42" are different keys. Like a
/// `std::string_view`, it does not own its text.
class key_view {
 public:
  /// From any kind of string. Throws std::invalid_argument for a null pointer.
  template <detail::text Text>
  constexpr key_view(const Text& text) {
    const text_view plain{text};
    start_ = plain.data() == nullptr ? "" : plain.data();
    size_or_number_ = plain.size();
  }

  /// From any integer.
  template <detail::whole_number Number>
  constexpr key_view(const Number& number) : size_or_number_{static_cast<std::uint64_t>(number)} {}

  /// `nullptr` does not compile.
  key_view(std::nullptr_t) = delete;  // a key is text or an integer, not a null pointer

  /// Calls `visitor` with a `std::string_view` or a `std::uint64_t`.
  template <class Visitor>
  constexpr auto visit(const Visitor& visitor) const {
    return start_ == nullptr ? visitor(size_or_number_)
                             : visitor(std::string_view{start_, size_or_number_});
  }

  /// Whether it is empty text, which stands for no key.
  constexpr bool is_empty() const { return start_ != nullptr && size_or_number_ == 0; }

 private:
  // Two words, so that it is passed in registers: through memory, a decision takes half as long
  // again.
  const char* start_ = nullptr;  // null for a number
  std::uint64_t size_or_number_ = 0;
};

/// Any `std::chrono::duration`. One that is too long for nanoseconds counts as the longest, so
/// that `hours::max()` does not wrap around.
class time_span {
 public:
  /// Rounds up to a nanosecond. Throws std::invalid_argument for a NaN.
  template <class Count, class Ratio>
  constexpr time_span(std::chrono::duration<Count, Ratio> span) {
    using std::chrono::nanoseconds;
    constexpr double longest = 9.2e9;  // seconds
    const double rough = std::chrono::duration<double>{span}.count();
    if (rough > -longest && rough < longest) {
      value_ = std::chrono::ceil<nanoseconds>(span);
    } else if (rough > 0) {
      value_ = nanoseconds::max();
    } else if (rough < 0) {
      value_ = nanoseconds::min();
    } else {
      detail::throw_not_a_number();
    }
  }

  /// The duration.
  constexpr std::chrono::nanoseconds get() const { return value_; }

 private:
  std::chrono::nanoseconds value_{};
};

/// The period of a policy, which must be exact.
class period_span : public time_span {
 public:
  /// From a duration with a whole count: write 1500ms, since 1.5s does not compile.
  template <std::integral Count, class Ratio>
  constexpr period_span(std::chrono::duration<Count, Ratio> period) : time_span{period} {}

  /// `std::chrono::months` and `years` do not compile: they are averages, such as 30.44 days.
  template <std::integral Count, detail::month_or_year Ratio>
  period_span(std::chrono::duration<Count, Ratio>) = delete;  // write calendar_quota or days{30}
};

}  // namespace dripgate
