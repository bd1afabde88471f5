// The text of a file that the user named.
#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>

#include "usage_error.hpp"

namespace dripgate::app {

/// Without a byte-order mark. Throws std::invalid_argument if it cannot be read as UTF-8 text.
inline std::string read_text_file(const std::string& path) {
  constexpr std::size_t most_bytes = std::size_t{64} << 20;
  const std::unique_ptr<FILE, int (*)(FILE*)> file{std::fopen(path.c_str(), "rb"), std::fclose};
  std::string text;
  std::array<char, 65'536> piece{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
    if (text.size() > most_bytes) reject("{}: a file of settings may have at most 64 MiB", path);
  }
  if (!file || std::ferror(file.get()) != 0) {
    reject("cannot read {}: {}", path, std::generic_category().message(errno));
  }
  if (text.find('\0') != std::string_view::npos)
    reject("{}: it is not UTF-8 text; save it as UTF-8", path);
  return text.starts_with("\uFEFF") ? text.substr(3) : text;
}

}  // namespace dripgate::app
