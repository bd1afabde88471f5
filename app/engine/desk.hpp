// One thread's place at the engine. It belongs to that thread.
#pragma once

#include <cstddef>
#include <memory>

#include <boost/intrusive/list.hpp>

#include "engine/engine.hpp"
#include "engine/selection.hpp"
#include "task.hpp"

namespace dripgate::app {

/// A call that waits, and so must hear of a reload.
class reload_listener : public boost::intrusive::list_base_hook<
                            boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  virtual void on_reload(const std::shared_ptr<const rule_set>& rules) = 0;

 protected:
  ~reload_listener() = default;
};

class desk {
 public:
  /// `index` is below the engine's `desks`, and no other desk has it.
  desk(engine& shared, std::size_t index, executor home)
      : engine_{&shared}, index_{index}, home_{std::move(home)}, rules_{shared.rules().get()} {}

  engine& shared() const { return *engine_; }
  std::size_t index() const { return index_; }

  /// The rules in force. If they are new, those that wait here go on under them.
  const std::shared_ptr<const rule_set>& catch_up();

  void add_waiting(reload_listener& call) { waiting_.push_back(call); }

  /// Asks each dry rule alone, and counts what it would have done. No one waits for that.
  void dry_run(const selection& admitted);

 private:
  engine* engine_;
  std::size_t index_;
  executor home_;
  std::shared_ptr<const rule_set> rules_;
  boost::intrusive::list<reload_listener, boost::intrusive::constant_time_size<false>> waiting_;
};

}  // namespace dripgate::app
