// What a viewer asks for, in its URL and then over its socket. It does no I/O.
// Faults are std::invalid_argument, in words for the viewer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <boost/url/url_view.hpp>

#include <dripgate/policy/any_policy.hpp>

#include "watch/topic_reader.hpp"

namespace dripgate::app {

struct view {
  std::string topic;
  any_policy limit;
  starting_point start;
  bool paused = false;
  bool sampling = false;
};

any_policy read_view_limit(std::string_view text);

view read_view(const boost::urls::url_view& url, const any_policy& usual_limit);

enum class command_effect : std::uint8_t { changed_view, jump };

/// Applies one JSON command, or none of it.
command_effect apply_command(std::string_view json, view& to);

}  // namespace dripgate::app
