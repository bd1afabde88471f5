#include "watch/kafka.hpp"

#include <syslog.h>

#include <algorithm>
#include <array>
#include <regex>
#include <sstream>

#include <spdlog/spdlog.h>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>

#include <dripgate/http/text.hpp>

#include "read_file.hpp"
#include "usage_error.hpp"

namespace dripgate::app {
namespace {

constexpr std::size_t longest_login_module = 4096;

using error_text = std::array<char, 512>;

bool is_secret(const std::string& name) {
  return std::ranges::any_of(
      std::array{"password", "secret", "key.pem", "oauthbearer.config"},
      [&](const char* word) { return name.find(word) != std::string_view::npos; });
}

/// Without a group, librdkafka has no coordinator to find, and nowhere to commit.
bool is_about_groups(const std::string& name) {
  return name.starts_with("group.") || name.find("commit") != std::string_view::npos ||
         name.find("offset.store") != std::string_view::npos;
}

/// A field of a Java client's login module, which kcat takes too.
std::string field_of(const std::string& module, const std::string& field) {
  std::smatch found;
  if (module.size() > longest_login_module ||
      !std::regex_search(module, found, std::regex{field + R"(\s*=\s*(["'])(.*?)\1(\s|;|$))"})) {
    reject("sasl.jaas.config has no {}; set sasl.username and sasl.password instead", field);
  }
  return found[2];
}

}  // namespace

kafka_settings::kafka_settings(const watch_flags& flags, const std::string& brokers)
    : given_{{"client.id", "dripgate"}, {"reconnect.backoff.max.ms", "2000"}} {
  const std::string file = flags.file.empty() ? "" : read_text_file(flags.file);
  std::istringstream lines{std::regex_replace(file, std::regex{"\r\n?"}, "\n")};
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    const std::string_view text = http::trimmed(line);
    if (text.empty() || text.starts_with('#') || text.starts_with('!')) continue;
    while_reading(fmt::format("{}:{}", flags.file, number), [&] { add(text); });
  }
  for (const std::string& setting : flags.settings) while_reading("-X", [&] { add(setting); });
  if (!brokers.empty()) add("bootstrap.servers=" + brokers);

  const auto names_brokers = [](const auto& each) {
    return (each.first == "bootstrap.servers" || each.first == "metadata.broker.list") &&
           !each.second.empty();
  };
  if (std::ranges::none_of(given_, names_brokers))
    reject("name the brokers with --brokers HOST:9092, or try --demo");
}

void kafka_settings::add(std::string_view line) {
  const std::size_t equals = line.find('=');
  const std::string name = boost::to_lower_copy(std::string{http::trimmed(line.substr(0, equals))});
  // The line is not shown, since it may be part of a secret.
  if (equals == std::string_view::npos || name.find('.') > name.find_first_of(" :+/")) {
    reject("expected one NAME=VALUE");
  }
  const std::string value{http::trimmed(line.substr(equals + 1))};
  if (name == "sasl.jaas.config") {
    add("sasl.username=" + field_of(value, "username"));
    return add("sasl.password=" + field_of(value, "password"));
  }
  if (is_about_groups(name)) return;
  if (is_secret(name) && !value.empty()) secrets_.push_back(value);
  given_.emplace_back(name, value);
  configure({});  // so that a fault is found at its line
}

owned<rd_kafka_conf_t, rd_kafka_conf_destroy> kafka_settings::configure(
    const kafka_properties& own) const {
  static const kafka_properties only_look{{"enable.auto.commit", "false"},
                                          {"enable.auto.offset.store", "false"},
                                          {"allow.auto.create.topics", "false"}};
  owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf{rd_kafka_conf_new()};
  error_text fault{};
  for (const kafka_properties* const layer : {&given_, &own, &only_look}) {
    for (const auto& [name, value] : *layer) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), fault.data(), fault.size()) !=
          RD_KAFKA_CONF_OK) {
        reject("{}", scrubbed(fault.data()));
      }
    }
  }
  // Versions that do not know this setting send the broker no metrics anyway.
  rd_kafka_conf_set(conf.get(), "enable.metrics.push", "false", fault.data(), fault.size());
  return conf;
}

std::string kafka_settings::scrubbed(std::string text) const {
  for (const std::string& secret : secrets_) boost::replace_all(text, secret, "[secret]");
  return text;
}

kafka_client::kafka_client(const kafka_settings& settings, const kafka_properties& own,
                           rd_kafka_type_t role)
    : settings_{settings} {
  auto conf = settings.configure(own);
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_error_cb(conf.get(), on_error);
  rd_kafka_conf_set_log_cb(conf.get(), on_log);
  error_text fault{};
  handle_.reset(rd_kafka_new(role, conf.get(), fault.data(), fault.size()));
  if (!handle_) reject("{}", settings.scrubbed(fault.data()));
  std::ignore = conf.release();  // the handle owns it now
}

std::string kafka_client::explain(rd_kafka_resp_err_t error) {
  poll();
  const std::lock_guard hold{mutex_};
  const bool is_about_the_connection = error < RD_KAFKA_RESP_ERR__END && !last_report_.empty();
  return is_about_the_connection ? last_report_
                                 : std::string{"Kafka answered: "} + rd_kafka_err2str(error);
}

void kafka_client::on_error(rd_kafka_t* /*handle*/, int error, const char* reason, void* self) {
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;  // it follows the report with the cause
  auto& client = *static_cast<kafka_client*>(self);
  const char* const summary = error == RD_KAFKA_RESP_ERR__AUTHENTICATION
                                  ? "The broker refused the login: "
                                  : "The broker cannot be reached: ";
  const std::lock_guard hold{client.mutex_};
  client.last_report_ = summary + client.settings_.scrubbed(reason);
}

/// Faults reach the viewer through `explain`, so only what `-X debug=...` asks for is logged.
void kafka_client::on_log(const rd_kafka_t* handle, int level, const char* facility,
                          const char* text) {
  if (level != LOG_DEBUG) return;
  spdlog::info("{}: {}", facility,
               static_cast<kafka_client*>(rd_kafka_opaque(handle))->settings_.scrubbed(text));
}

}  // namespace dripgate::app
