#include "engine/matcher.hpp"

#include <algorithm>

#include <boost/url/decode_view.hpp>
#include <boost/url/pct_string_view.hpp>

#include <dripgate/http/text.hpp>

namespace dripgate::app {
namespace {

std::string_view without_query(std::string_view target) {
  return {target.begin(),
          std::ranges::find_if(target, [](char c) { return c == '?' || c == '#'; })};
}

/// Each escape by itself, so that a broken one hides none of the others.
std::string decoded(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto escape = boost::urls::make_pct_string_view(text.substr(i, text[i] == '%' ? 3 : 1));
    plain += escape ? (**escape).front() : '%';
    i += escape ? escape->size() - 1 : 0;
  }
  return plain;
}

bool is_separator(char c) { return c == '/' || c == '\\'; }

/// A dot counts as an end too: Rails and Spring route `/login.json` to `/login`.
bool starts_with_segments(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) &&
         (path.size() == prefix.size() || path[prefix.size()] == '/' || path[prefix.size()] == '.');
}

/// Whether the segments of `wanted` all occur in `path`, in order.
bool has_segments(std::string_view path, std::string_view wanted) {
  while (!wanted.empty() && !path.empty()) {
    const std::string_view next = wanted.substr(0, wanted.find('/', 1));
    if (starts_with_segments(path, next)) wanted.remove_prefix(next.size());
    path.remove_prefix(std::min(path.find('/', 1), path.size()));
  }
  return wanted.empty();
}

}  // namespace

void plain_path::assign(std::string_view target) {
  std::string_view rest = without_query(target);
  text_.clear();
  // A URL parser takes what follows two slashes for a host.
  is_doubtful_ = rest.size() > 1 && is_separator(rest[1]);
  std::string storage;
  if (rest.find('%') != std::string_view::npos) {
    is_doubtful_ = is_doubtful_ || rest.find(';') != std::string_view::npos;
    rest = storage = decoded(rest);
  }
  while (!rest.empty()) {
    const std::string_view segment{rest.begin(), std::ranges::find_if(rest, is_separator)};
    add_segment(segment);
    rest.remove_prefix(std::min(segment.size() + 1, rest.size()));
  }
}

void plain_path::add_segment(std::string_view segment) {
  if (segment.empty()) return;
  segment = http::trimmed(segment.substr(0, std::min(segment.find(';'), segment.find('\0'))),
                          " \t\r\n\f\v");
  if (segment == "..") {
    is_doubtful_ = true;
  } else if (!segment.empty() && segment != ".") {
    text_ += '/';
    std::ranges::transform(segment, std::back_inserter(text_), http::lower_case);
  }
}

matcher::matcher(const rule_settings& rule)
    : path_{rule.path}, methods_{rule.methods}, host_{rule.host} {
  // Frameworks answer HEAD with the handler for GET.
  if (std::ranges::count(methods_, "GET") > 0) methods_.emplace_back("HEAD");
}

bool matcher::covers(const plain_path& path) const {
  return starts_with_segments(path.text(), path_.text()) ||
         (path.is_doubtful() && has_segments(path.text(), path_.text()));
}

bool matcher::covers_method(std::string_view method) const {
  return methods_.empty() || std::ranges::any_of(methods_, [&](const std::string& each) {
           return http::equal_ignoring_case(each, method);
         });
}

/// A request without a host goes to the upstream's default one, which may be this.
bool matcher::covers_host(std::string_view host) const {
  if (host_.empty() || host.empty()) return true;
  if (!host_.starts_with('*')) return http::equal_ignoring_case(host, host_);
  const std::string_view domain = std::string_view{host_}.substr(1);
  return host.size() > domain.size() &&
         http::equal_ignoring_case(host.substr(host.size() - domain.size()), domain);
}

bool matcher::overlaps(const matcher& other) const {
  const auto other_covers = [&](const std::string& method) { return other.covers_method(method); };
  return (covers(other.path_) || other.covers(path_)) &&
         (methods_.empty() || std::ranges::any_of(methods_, other_covers)) &&
         (covers_host(other.host_) || other.covers_host(host_));
}

bool is_exempt(std::string_view target, std::string_view exempt) {
  const std::string_view path = target.substr(0, target.find('?'));
  if (!path.starts_with(exempt)) return false;
  const std::string_view below = path.substr(exempt.size());
  return below.empty() || ((exempt.ends_with('/') || below.starts_with('/')) && exempt != "/" &&
                           below.find_first_of("%;\\#") == std::string_view::npos &&
                           below.find("..") == std::string_view::npos);
}

}  // namespace dripgate::app
