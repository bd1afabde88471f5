// The input as the text of an error, as a viewer's command, and as its URL.
#include <boost/json/parse.hpp>
#include <boost/url/parse.hpp>

#include "target.hpp"
#include "watch/command.hpp"
#include "watch/frames.hpp"

namespace app = dripgate::app;

void fuzz(std::string_view input) {
  require(boost::json::parse(app::error_frame(input, "command")).is_object(),
          "a frame is not JSON");
  app::view view{.limit = app::read_view_limit("5/s")};
  if (const auto url = boost::urls::parse_origin_form(input)) {
    view = app::read_view(*url, view.limit);
  } else {
    app::apply_command(input, view);
  }
  require(view.limit.largest_cost() > 0, "a view can never show anything");
}
