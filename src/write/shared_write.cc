#include "write/shared_write.h"

namespace lance_nd::write {

Result<std::vector<NewFragment>> SharedWrite::Write(
    const task::Context& context, const std::function<Status(Writer&)>& fill) const {
  WriteOptions stoppable = options;
  stoppable.stop = context.stop;
  Writer writer = WriterState::Start(context.Open(excerpt), std::move(stoppable), settings);
  WriterState& state = *WriterState::Of(writer);
  state.files().Borrow(context.lease);
  ARROW_RETURN_NOT_OK(fill(writer));
  ARROW_ASSIGN_OR_RAISE(const auto written, state.EndFragments());
  std::vector<NewFragment> fragments;
  fragments.reserve(written.size());
  for (const NewFragment* fragment : written) fragments.push_back(*fragment);
  state.files().HandOverAll();
  return fragments;
}

}  // namespace lance_nd::write
