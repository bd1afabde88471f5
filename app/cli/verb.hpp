// A verb of the command line, as plain data. Parsing, `--help`, the hints for mistakes, the man
// page and the manual's reference are all made from it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dripgate::app::cli {

struct flag {
  std::string name;             // without a leading dash, a word that the verb requires
  std::string_view value_name;  // empty for a switch
  std::string help;

  bool repeats = false;
  bool may_hold_a_secret = false;
  std::string_view variable;  // of the environment, read if the flag is absent
  std::string_view needs;
  std::string_view excludes;

  /// Whether a stray word looks like a value for it.
  bool (*suits)(std::string_view word) = nullptr;

  /// What other programs call it.
  std::vector<std::string_view> mistaken_for;

  bool is_positional() const { return !name.starts_with('-'); }
};

/// What the command line gave, by the flags' names.
class arguments {
 public:
  std::vector<std::string>& operator[](const std::string& flag) { return given_[flag]; }

  std::vector<std::string> all(const std::string& flag) const {
    return given_.contains(flag) ? given_.at(flag) : std::vector<std::string>{};
  }
  bool has(const std::string& flag) const { return !all(flag).empty(); }
  std::optional<std::string> text(const std::string& flag) const {
    return has(flag) ? std::optional{all(flag).back()} : std::nullopt;
  }

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

struct verb {
  std::string_view name;
  std::string_view summary;
  std::string_view description;
  std::vector<flag> flags;
  std::vector<std::string_view> examples;

  /// For a stray word that nothing else explains.
  std::string_view hint;

  void (*run)(const arguments&);
};

}  // namespace dripgate::app::cli
