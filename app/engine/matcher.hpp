// Which requests a rule covers. Where web frameworks read a request differently, it is covered if
// any of them would route it there, since a spelling that escapes a limit is the worse mistake.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/rule_settings.hpp"

namespace dripgate::app {

/// A path in one spelling. Reusing one saves its allocation.
class plain_path {
 public:
  plain_path() = default;
  explicit plain_path(std::string_view target) { assign(target); }

  /// Drops the query, decodes, lowers the case, takes `\` for `/`, and drops from each segment its
  /// `;parameters`, the spaces around it, and the segment itself if it is then empty or `.`.
  void assign(std::string_view target);

  /// "/a/b", or nothing for the root.
  const std::string& text() const { return text_; }

  /// Frameworks disagree on which of its segments count, as with `..` or a leading `//`.
  bool is_doubtful() const { return is_doubtful_; }

 private:
  void add_segment(std::string_view segment);

  std::string text_;
  bool is_doubtful_ = false;
};

class matcher {
 public:
  explicit matcher(const rule_settings& rule);

  bool matches(std::string_view method, std::string_view host, const plain_path& path) const {
    return covers(path) && covers_method(method) && covers_host(host);
  }

  const std::string& path() const { return path_.text(); }

  /// Whether a plainly spelled request can match both.
  bool overlaps(const matcher& other) const;

 private:
  bool covers(const plain_path& path) const;
  bool covers_method(std::string_view method) const;
  bool covers_host(std::string_view host) const;

  plain_path path_;
  std::vector<std::string> methods_;
  std::string host_;
};

/// Here the worse mistake is to match, so only `exempt` as it is spelled does, or a path below it
/// that no framework could read as leaving it.
bool is_exempt(std::string_view target, std::string_view exempt);

}  // namespace dripgate::app
