#include "write/shared_write.h"

namespace lance_nd::write {

Result<std::vector<NewFragment>> SharedWrite::Write(
    const task::Context& context, const std::function<Status(Writer&)>& fill) const {
  WriteOptions stoppable = options;
  stoppable.stop = context.stop;
  Writer writer = WriterState::Start(context.Open(excerpt), std::move(stoppable), settings);
  return WriterState::Of(writer)->FillFor(context.lease, [&] { return fill(writer); });
}

}  // namespace lance_nd::write
