// A front for tests: one call to an engine, with no socket.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <boost/asio/co_spawn.hpp>

#include "engine/admission.hpp"

namespace dripgate::testing {

/// Its only header is `Key`, with a line for each of `keys`.
class engine_call final : public app::attributes, public std::enable_shared_from_this<engine_call> {
 public:
  engine_call(app::desk& at, std::string path, std::vector<std::string> keys)
      : admission{at}, path_{std::move(path)}, keys_{std::move(keys)} {}

  /// `on_end` may run inside this call.
  void start(boost::asio::io_context& io,
             const std::function<void(const app::admission&)>& on_end) {
    if (admission.admit(*this)) return on_end(admission);
    boost::asio::co_spawn(io.get_executor(), admission.admit_later({}),
                          [self = shared_from_this(), on_end](const std::exception_ptr& fault) {
                            if (fault) std::rethrow_exception(fault);
                            on_end(self->admission);
                          });
  }

  http::address peer() const override { return {}; }
  std::string_view host() const override { return "example.com"; }
  std::string_view method() const override { return "GET"; }
  std::string_view target() const override { return path_; }
  std::vector<std::string_view> header_lines(std::string_view name) const override {
    if (name != "Key") return {};
    return {keys_.begin(), keys_.end()};
  }

  app::admission admission;

 private:
  std::string path_;
  std::vector<std::string> keys_;
};

inline const app::key_source by_key{app::key_source::kind::header, "Key"};

}  // namespace dripgate::testing
