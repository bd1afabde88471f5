#include "watch/command.hpp"

#include <charconv>

#include <boost/algorithm/string/split.hpp>
#include <boost/json/parse.hpp>

#include <dripgate/http/text.hpp>
#include <dripgate/policy/parse_policy.hpp>

#include "usage_error.hpp"

namespace dripgate::app {
namespace {

constexpr std::size_t longest_topic = 249;

std::string read_topic(std::string_view text) {
  const auto is_legal = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  text = http::trimmed(text);
  if (text.empty() || text.size() > longest_topic || !std::ranges::all_of(text, is_legal)) {
    reject(
        "give a topic's name, of letters, digits, dots, hyphens and underscores, as in "
        "/ws?topic=orders");
  }
  return std::string{text};
}

std::vector<std::int64_t> read_offsets(const std::string& text) {
  std::vector<std::string> parts;
  boost::split(parts, text, [](char c) { return c == ','; });
  std::vector<std::int64_t> offsets;
  for (const std::string_view part : parts) {
    const auto [end, error] = std::from_chars(part.begin(), part.end(), offsets.emplace_back());
    if (error != std::errc{} || end != part.end())
      reject("offsets lists a number for each partition, as in 17,0,4");
  }
  return offsets;
}

bool read_choice(std::string_view name, std::string_view text, std::string_view no,
                 std::string_view yes) {
  if (!http::equal_ignoring_case(text, no) && !http::equal_ignoring_case(text, yes))
    reject("{} is {} or {}", name, no, yes);
  return http::equal_ignoring_case(text, yes);
}

}  // namespace

any_policy read_view_limit(std::string_view text) {
  any_policy limit = parse_policy(text);
  if (limit.counts_bytes() || limit.counts_places() || limit.largest_cost() == 0)
    reject("a view's limit is records above zero, such as 5/s");
  return limit;
}

view read_view(const boost::urls::url_view& url, const any_policy& usual_limit) {
  view wanted{.limit = usual_limit};
  for (auto [name, value, has_value] : url.params()) {
    std::ranges::replace(value, '+', ' ');  // as forms encode a space
    if (name == "topic") wanted.topic = value;
    if (name == "limit") wanted.limit = read_view_limit(value);
    if (name == "from") wanted.start.earliest = read_choice(name, value, "latest", "earliest");
    if (name == "offsets") wanted.start.offsets = read_offsets(value);
    if (name == "paused") wanted.paused = read_choice(name, value, "0", "1");
    if (name == "sample") wanted.sampling = read_choice(name, value, "0", "1");
  }
  wanted.topic = read_topic(wanted.topic);
  return wanted;
}

command_effect apply_command(std::string_view json, view& to) {
  boost::system::error_code malformed;
  const boost::json::value command = boost::json::parse(json, malformed);
  const auto member = [&](std::string_view name) {
    const boost::json::value* const found =
        command.is_object() ? command.get_object().if_contains(name) : nullptr;
    return found == nullptr ? boost::json::value{} : *found;
  };
  const boost::json::value type = member("type");
  if (type == "jump") return command_effect::jump;
  if (type == "pause" || type == "resume") {
    to.paused = type == "pause";
  } else if (type == "limit" && member("limit").is_string()) {
    to.limit = read_view_limit(member("limit").get_string());
  } else if (type == "sample" && member("on").is_bool()) {
    to.sampling = member("on").get_bool();
  } else {
    reject(
        R"(a command is {{"type":"pause"}}, "resume" or "jump", {{"type":"limit","limit":"5/s"}}, or {{"type":"sample","on":true}})");
  }
  return command_effect::changed_view;
}

}  // namespace dripgate::app
