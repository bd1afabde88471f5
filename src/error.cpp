#include <dripgate/error.hpp>

#include <string>

namespace dripgate {
namespace {

class category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "dripgate"; }

  std::string message(int code) const override {
    switch (static_cast<errc>(code)) {
      case errc::cost_never_fits:
        return "the cost can never fit the limit: raise the burst of a token bucket, or use a "
               "sliding log for a quota of n per period";
      case errc::queue_full:
        return "the queue of waiters is full: raise max_waiters, or produce work more slowly";
      case errc::timed_out:
        return "the wait timed out";
      case errc::cancelled:
        return "the wait was cancelled";
      case errc::closed:
        return "the throttle or store is closed";
      case errc::store_unreachable:
        return "the store cannot be reached";
      case errc::store_timed_out:
        return "the store did not answer in time";
      case errc::store_overloaded:
        return "this process has more calls for the store than it can send in time: call less "
               "often, raise the timeout and max_pending, or add shards";
      case errc::store_login_rejected:
        return "the store rejected the login: check the user, password, database and permissions";
      case errc::store_state_unreadable:
        return "a key in the store holds state of an unknown type or version: upgrade dripgate, "
               "or use another prefix";
      case errc::store_slots_differ:
        return "in a cluster, limits that are decided together need one slot: give them the same "
               "group";
      case errc::inherited:
        return "a throttle or a store does not survive fork(): make it in the child, after the "
               "fork";
      case errc::store_failed:
        return "the store answered with an error";
    }
    return "unknown error";
  }
};

}  // namespace

const std::error_category& error_category() noexcept {
  static const category instance;
  return instance;
}

}  // namespace dripgate
