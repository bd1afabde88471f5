// How one policy reads what another of the same shape wrote.
#pragma once

#include <dripgate/detail/kept_state.hpp>

namespace dripgate::detail {

template <pure_policy Kind, class Kept>
decltype(auto) read_state(const Kind& /*reader*/, const Kind& writer, Kept& kept, instant /*now*/) {
  return kept.open(writer);
}

/// Use is kept in units, and has come back at the faster rate since it was written.
template <class Kept>
token_bucket::state read_state(const token_bucket& reader, const token_bucket& writer, Kept& kept,
                               instant now) {
  const token_bucket::state state = kept.open(writer);
  if (reader.count() == writer.count() && reader.period() == writer.period()) return state;
  if (writer.rested(state, now)) return {};
  const instant since = reader.is_faster_than(writer) ? kept.written(writer) : now;
  return reader.owing(writer.in_use(state, since), since);
}

}  // namespace dripgate::detail
