#include "redis/transport/survey.hpp"

#include <algorithm>

#include <dripgate/error.hpp>

namespace dripgate::redis::detail {

std::string survey::question() const {
  return asks_for_mode_ ? command({"HELLO"}) : command({"CLUSTER", "SLOTS"});
}

bool survey::hear(const outcome& answer) {
  fault_ = answer;
  if (!asks_for_mode_) return hear_about_slots(answer);
  hear_about_mode(answer);
  return false;
}

bool survey::hear_about_slots(const outcome& answer) {
  if (answer.was_hung_up_on) {
    // twemproxy does so for a command that it does not know. Once could be a restart.
    if (++hang_ups_ < 2) return true;
    result_ = layout::hidden_shards;
  } else if (!answer.reply) {
    return false;
  } else if (!elements_of(*answer.reply).empty()) {
    result_ = layout::cluster;
  } else if (answer.is_error_reply_about("cluster support disabled")) {
    result_ = layout::one_server;
  } else if (answer.is_error_reply("NOPERM")) {
    return asks_for_mode_ = true;
  } else if (answer.is_error_reply("ERR") || answer.is_error_reply_about("unsupported")) {
    result_ = layout::hidden_shards;
  } else {
    fault_ = {.error = errc::store_unreachable,
              .reason = "it serves no slot yet " + std::string{text_of(*answer.reply)}};
  }
  return false;
}

/// No ACL can forbid HELLO, whose answer lists names and values in turn.
void survey::hear_about_mode(const outcome& answer) {
  if (!answer.reply) return;
  const auto fields = elements_of(*answer.reply);
  const auto name = std::ranges::find(fields, "mode", [](auto* each) { return text_of(*each); });
  const std::string_view mode = fields.end() - name >= 2 ? text_of(*name[1]) : "";
  if (mode == "cluster") {
    fault_ = {.error = errc::store_login_rejected,
              .reason = "in a cluster, the user needs +cluster|slots and +asking"};
  } else {
    result_ = mode == "standalone" ? layout::one_server : layout::hidden_shards;
  }
}

}  // namespace dripgate::redis::detail
